"""What 30 labels of Wrong on one kind of look-alike do: to that kind on other tasks, and to the recall of real loops.

python -m benchmarks.teaching DATA

The look-alikes are made up. The loops are the stories and the labelled runs of the tuning part.
A team's fit is anchored on those same loops, so each half of them is measured with the anchors of the other half alone.
"""

import argparse
import random
import zlib

from benchmarks import demands, lookalikes, runs, ship
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Label
from stallwatch.monitor.learning.demands import anchors as learning_anchors
from stallwatch.monitor.learning.examples import example_from
from stallwatch.monitor.learning.learner import Learner
from stallwatch.monitor.risk.calibration import shipped
from stallwatch.monitor.session import Session

LABELS = 30
MEASURED = 30  # sessions of other tasks


def first_alert(events, calibration):
    """Its step, or None."""
    sessions = {}
    for event in events:
        if event.session not in sessions:
            sessions[event.session] = Session(event.session, calibration=calibration)
        for alert in sessions[event.session].apply(event).alerts:
            if alert.kind == "stuck":
                return alert.step
    return None


def wrong_labels(kind):
    """The examples of the first sessions of that kind that alert. There may be too few."""
    examples = []
    for seed in range(LABELS * 10):
        if len(examples) == LABELS:
            break
        events = lookalikes.session(kind, random.Random(f"labelled {seed}"))
        if (step := first_alert(events, shipped())) is not None:
            label = Label(v=1, id="-", session=events[0].session, type="label", target="stuck", label=False, step=step)
            examples.append(example_from(events, label, EngineConfig()))
    return examples


def taught(examples, anchors):
    learner = Learner(shipped(), shipped(), shipped().version, anchors=anchors)
    for example in examples:
        learner.learn(example)
    return learner.current


def half_of(run):
    return zlib.crc32((run.task or run.path.name).encode()) % 2


def report(labelled):
    weights = shipped().stuck_weights.by_trait
    asked = [(half_of(run), demand) for run in labelled for demand in demands.demands_of(run)]
    anchors = [ship.anchors_among([demand for of, demand in asked if of != half], weights) for half in (0, 1)]
    loops = [(run, run.events()) for run in labelled if run.label == "stuck"]

    def recall(calibrations):
        return sum(first_alert(events, calibrations[half_of(run)]) in run.window for run, events in loops) / len(loops)

    print(f"Of {len(loops)} loops, {recall([shipped()] * 2):.1%} are on time before any label.\n")
    print(
        f"| look-alike | labels | alerted before, of {MEASURED} | after | loops on time after |\n|---|---|---|---|---|"
    )
    for kind in lookalikes.KINDS:
        examples = wrong_labels(kind)
        others = [lookalikes.session(kind, random.Random(f"measured {seed}")) for seed in range(MEASURED)]
        learnt = taught(examples, learning_anchors())
        before, after = (sum(first_alert(events, c) is not None for events in others) for c in (shipped(), learnt))
        on_time = recall([taught(examples, some) for some in anchors])
        print(f"| {kind.__doc__} | {len(examples)} | {before} | {after} | {on_time:.1%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    arguments = parser.parse_args()
    with demands.stories(arguments.data) as stories:
        report(stories + demands.labelled(arguments.data, arguments.unpacked))


if __name__ == "__main__":
    main()
