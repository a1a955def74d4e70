"""Whether any few steps of a real run, repeated, alert by the 8th lap.

python -m benchmarks.repeating DATA [--trials N] [--seed N]

It takes 1 to 6 steps, without waits and calls that a person declined.
"""

import argparse
import random
from collections import Counter

from benchmarks import runs
from stallwatch.monitor.session import Session, steps_of

LAPS = 8
LONGEST = 6  # steps of a lap
BEFORE = 10  # steps of the run that come first, so that the lap begins in mid-work
A_RUN = 10  # trials


def can_loop(step):
    """It is no wait, and no person has declined it."""
    is_wait = step.operation == "wait" or step.pause or step.polls
    return step.exchange.result is not None and not is_wait and step.result.status != "declined"


def draw(steps, chance):
    """The steps before a lap, and the lap: half of the time neighbours, and else from all over the run."""
    usable = [step for step in steps if can_loop(step)]
    size = min(chance.randint(1, LONGEST), len(usable))
    start = chance.randint(0, len(usable) - size)
    lap = usable[start : start + size] if chance.random() < 0.5 else chance.sample(usable, size)
    return usable[max(0, start - BEFORE) : start], lap


def alerting_lap(before, lap, one_reply=False):
    """The lap in which an alert is first open. None if there is none after `LAPS` of them."""
    session = Session("repeated")
    numbered = [(0, step) for step in before] + [(number, step) for number in range(1, LAPS + 1) for step in lap]
    for index, (number, step) in enumerate(numbered):
        same = {"session": session.id, "parent": None, "root": None, "time": None, "call_id": str(index)}
        reply = "one" if one_reply else str(index)
        session.apply(step.exchange.call.model_copy(update=same | {"id": f"call {index}", "reply": reply}))
        session.apply(step.exchange.result.model_copy(update=same | {"id": f"result {index}"}))
        if number and session.conversation.stuck.alert:
            return number
    return None


def trials(real, count, seed):
    """For each trial, its run, its lap, and the lap that alerts. In a fifth, all calls have one reply's id."""
    chance = random.Random(seed)
    for run in chance.sample([run for run in real if run.steps >= LONGEST], -(-count // A_RUN)):
        events = run.events()
        steps = list(steps_of(event for event in events if event.session == events[0].session))
        for _ in range(A_RUN if any(map(can_loop, steps)) else 0):
            before, lap = draw(steps, chance)
            yield run, lap, alerting_lap(before, lap, one_reply=chance.random() < 0.2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--part", choices=["tuning", "all"], default="all")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    real = [run for run in runs.real(arguments.data, arguments.unpacked) if arguments.part in ("all", run.part)]
    by_lap = Counter()
    for run, lap, alerting in trials(real, arguments.trials, arguments.seed):
        by_lap[alerting] += 1
        if alerting is None:
            print(f"No alert: {run.path.name}, steps {[step.number for step in lap]}")
    print(f"{by_lap.total() - by_lap[None]} of {by_lap.total()} alert by lap {LAPS}.")
    print("By lap:", ", ".join(f"{lap}: {by_lap[lap]}" for lap in range(1, LAPS + 1)))


if __name__ == "__main__":
    main()
