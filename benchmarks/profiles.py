"""Success by scope, routing and the sum of the costs, on the corpus.

python -m benchmarks.profiles DATA

Scope is the number of files in the agent's patch against the gold one's, and parity is 0.8 to 1.25 times. Most gold
patches have one file. Codex and Claude Code submit no patch, so their files come from their calls, by rules that were
adjusted on runs of this corpus. Routing is scored in five folds, on the tasks that two configs share.
"""

import json

from benchmarks import runs, traced
from stallwatch.batch.fingerprints.costs import costs
from stallwatch.batch.profiles.gold import Gold
from stallwatch.batch.profiles.scope import patched
from stallwatch.batch.profiles.study import study
from stallwatch.batch.runs.traces import trace_of
from stallwatch.dashboards.wording import profiles as wording
from stallwatch.dashboards.wording.tables import as_markdown
from stallwatch.monitor.config import EngineConfig

EVERY = 3


def reading_of_edits(listed, golds):
    """Where a run hands in its patch, would its calls alone have given as many files?"""
    agrees = []
    for run in [run for run in listed if run.format == "mini-swe-agent" and run.task in golds][::EVERY]:
        events, gold = run.events(), golds[run.task].files
        exact = trace_of(events).files
        if exact.submitted:
            last = max(number for number, event in enumerate(events) if event.type == "result")
            guessed = trace_of(events[:last]).files
            agrees.append(len(patched(guessed, gold)) == len(patched(exact, gold)))
    return f"The calls alone give the number of files in the submitted patch in {sum(agrees)} of {len(agrees)} runs."


def main():
    arguments = traced.parser(__doc__).parse_args()
    corpus = traced.corpus(arguments, EngineConfig(integrity="evaluation"))
    files = json.loads((arguments.data / "corpus/gold_files.json").read_text())
    golds = {task: Gold(paths) for task, paths in files.items()}
    done = study(corpus, golds)
    print(*wording.conclusions(done), *(as_markdown(t) for t in wording.tables(done) if t.rows), sep="\n\n")
    for config, own in {**traced.by_config(corpus), "all": corpus}.items():
        if (bills := costs(own)).cost_usd:
            billed, rest = sum(bill.usd for bill in bills.procedures), bills.unassigned.usd
            print(
                f"{config}: ${billed:.4f} + ${rest:.4f} unassigned, off by ${abs(billed + rest - bills.cost_usd):.1g}"
            )
    print(reading_of_edits(runs.corpus(arguments.data, arguments.unpacked), golds))


if __name__ == "__main__":
    main()
