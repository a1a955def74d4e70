"""How often the gate of `compare` gives each verdict, on simulated outcomes whose true pass rates are known.

Each task is run once a side. The pass rate is the only measure, so it has the whole level of 0.05.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from stallwatch.batch.compare import compare
from stallwatch.batch.runs.run import Run, traced
from stallwatch.monitor.events import Facts
from stallwatch.monitor.run_tags import NO_LOG

VERDICTS = ("regression", "inconclusive", "no_regression")
PASS_RATE = 0.7


def noisy(chance: np.random.Generator, tasks: int) -> np.ndarray:
    """Each task's chance to pass. Two runs of a task disagree one time in seven."""
    return chance.beta(PASS_RATE / 2, (1 - PASS_RATE) / 2, tasks)


def flawless(_: np.random.Generator, tasks: int) -> np.ndarray:
    """The worst case for a false `no_regression`: no pass of B's ever makes up for a failure."""
    return np.ones(tasks)


def verdicts(agent: Callable, tasks: int, fall: float, trials: int, seed: int = 0) -> Counter[str]:
    """Each task is run once a side, and B's true pass rate is lower by `fall`."""
    chance = np.random.default_rng(seed)
    listed = Facts(v=1, id="1", session="run", type="session", tags={NO_LOG: "simulation"}, seen=datetime.now(UTC))
    (blank,) = traced([listed], idle=1, now=0).runs()

    def side(name: str, chances: np.ndarray) -> list[Run]:
        outcomes = np.where(chance.random(tasks) < chances, "pass", "fail")
        fields = ({"session": f"{name}{n}", "task": str(n), "outcome": outcome} for n, outcome in enumerate(outcomes))
        return [replace(blank, record=blank.record.model_copy(update=own)) for own in fields]

    found: Counter[str] = Counter()
    for trial in range(trials):
        chances = agent(chance, tasks)
        worse = chances * (1 - fall / chances.mean())
        found[compare(side("a", chances), side("b", worse), seed=trial).verdict] += 1
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="for each cell")
    trials = parser.parse_args().trials
    falls = (0, 0.05, 0.1, 0.2)
    print(f"Percent of {' / '.join(VERDICTS)}.\n")
    print("| A | tasks |", " | ".join(f"fall of {100 * fall:.0f} points" for fall in falls), "|")
    print("|---" * (2 + len(falls)) + "|")
    for agent, sizes in ((noisy, (30, 100, 500)), (flawless, (40, 100))):
        for tasks in sizes:
            cells = (verdicts(agent, tasks, fall, trials) for fall in falls)
            shares = (" / ".join(f"{100 * cell[verdict] / trials:.0f}" for verdict in VERDICTS) for cell in cells)
            print(f"| {agent.__name__} | {tasks} |", " | ".join(shares), "|", flush=True)


if __name__ == "__main__":
    main()
