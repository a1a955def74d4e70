"""What the brief finds in each source of real runs, and whether `compare` names a broken tool's error first.

python -m benchmarks.brief DATA [--source NAME]

The top ten entries of each source were also checked against the logs, once, by a model that had not seen the code and
had a parser of its own. An entry passes if it is one real cause, is not another entry in other words, and is within
one session or 10% of the true count. The model took DeepSeek's missing packages for one cause.
"""

import argparse
import time
from collections import defaultdict
from multiprocessing import Pool

from benchmarks import runs
from stallwatch.batch.brief import Briefed, Period, make_brief
from stallwatch.batch.compare.errors import one_sided_errors
from stallwatch.batch.runs.run import traced

LISTED = 10
WITH_MORE_TOOLS = "mini-swe-agent+more-tools/gemini-2.5-flash"
WITHOUT = "mini-swe-agent/gemini-2.5-flash"


def traced_runs(run):
    return traced(run.events(), 1800, time.time()).runs()


def show(name, found):
    brief = make_brief(map(Briefed.of, found), Period(time.time()))
    print(f"\n### {name}: {len(brief.sessions)} sessions, ${brief.cost_usd or 0:,.2f}\n")
    for loss in brief.waste.losses:
        print(f"- {loss.kind}: {loss.usd / brief.cost_usd:.1%}, {loss.times} times in {loss.sessions} sessions")
    print(f"- sessions by kind of error: {brief.failing_by_kind}")
    print(f"- refuted claims: {sum(len(line.refuted_claims) for line in brief.sessions)}")
    print("\n| cause | sessions | times |\n|---|---|---|")
    for entry in brief.recurring[:LISTED]:
        print(f"| {entry.what} | {entry.sessions} | {entry.times} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--source", action="append", help="only the sources whose name begins so")
    arguments = parser.parse_args()
    listed = runs.corpus(arguments.data, arguments.unpacked)
    sources = {run.path: run.path.relative_to(arguments.unpacked).parts[0] for run in listed}
    listed = [run for run in listed if sources[run.path].startswith(tuple(arguments.source or [""]))]
    by_source = defaultdict(list)
    by_config = defaultdict(list)
    with Pool() as pool:
        for run, found in zip(listed, pool.map(traced_runs, listed, 4), strict=True):
            by_source[sources[run.path]] += found
            by_config[run.config] += found
    for source, found in by_source.items():
        show(source, found)
    if by_config[WITH_MORE_TOOLS]:
        show(WITH_MORE_TOOLS, by_config[WITH_MORE_TOOLS])
        for error in one_sided_errors(by_config[WITHOUT], by_config[WITH_MORE_TOOLS])[:3]:
            print(f"compare: {error.a} against {error.b} runs, p = {error.adjusted_p:.1g}: {error.what}")


if __name__ == "__main__":
    main()
