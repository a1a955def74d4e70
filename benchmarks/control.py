"""Whom the default ladder would reach in real runs, and how often the holdout report is right on made-up ones.

The corpus is played under `enforce`. A logged agent never heard the nudge, so this is the worst case. Each cell of the
holdout's table is of 200 reports.
"""

import argparse
import random
from collections import Counter

from benchmarks import runs
from stallwatch.batch.policy.holdout import compare
from stallwatch.batch.policy.rehearsal import rehearse
from stallwatch.monitor.config import EngineConfig
from tests.support.steered import drawn

ACTIONS = ("nudge", "deny", "stop")
REPORTS = 200
GROUPS = {
    "real: stuck": lambda run: run.label == "stuck",
    "real: fine": lambda run: run.label == "fine",
    "passing": lambda run: run.outcome == "pass",
    "failing": lambda run: run.outcome == "fail",
    "everyday": lambda run: run.source == "everyday",
}


def ladder(corpus):
    rehearsed = [(run, rehearse(run.events(), EngineConfig(control="enforce"))) for run in corpus]
    print("| runs | of | nudged | denied | stopped | steps cut |\n" + "|---" * 6 + "|")
    for name, belongs in GROUPS.items():
        group = [sessions for run, sessions in rehearsed if belongs(run)]
        reached = Counter(a for sessions in group for a in {signal.action for s in sessions for signal in s.signals})
        cut = sum(session.steps_after_stop or 0 for sessions in group for session in sessions)
        print(f"| {name} | {len(group)} |", " | ".join(str(reached[action]) for action in ACTIONS), f"| {cut:,} |")


def holdout():
    print("\n| sessions | holdout | no effect: any is claimed | recovery 30% → 50%: found | cost halved: found |")
    print("|---" * 5 + "|")
    for sessions, share in ((100, 0.5), (300, 0.1), (300, 0.5), (1000, 0.1)):
        chance, found = random.Random(0), Counter()
        for _ in range(REPORTS):
            [same], [helped] = (compare(drawn(chance, sessions, share, *effect)) for effect in ((), (0.5, 0.5)))
            found["none"] += any(measure.verdict in ("better", "worse") for measure in same.measures.values())
            found.update(name for name in ("recovered", "usd") if helped.measures[name].verdict == "better")
        shares = (f"{found[name] / REPORTS:.1%}" for name in ("none", "recovered", "usd"))
        print(f"| {sessions:,} | {share:.0%} |", " | ".join(shares), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    arguments = parser.parse_args()
    ladder(runs.corpus(arguments.data, arguments.unpacked))
    holdout()


if __name__ == "__main__":
    main()
