"""The defects against people's labels, and their rates on the corpus.

python -m benchmarks.scorecard DATA [--draw N] [--seed N]
"""

import argparse
import random
import time
from collections import defaultdict
from multiprocessing import Pool
from statistics import fmean, quantiles

from benchmarks import runs
from stallwatch.batch.scanning.scan import scan
from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS

FEWEST = 10  # runs, for a format to have its own column


def read(run):
    """Its record, and the steps whose call is the same as the one before."""
    events = run.events()
    calls = [(event.tool, event.args) for event in events if event.type == "call"]
    repeats = {number for number in range(2, len(calls) + 1) if calls[number - 1] == calls[number - 2]}
    return scan(events, 1800, time.time())[0], repeats


def duplicates(record, adjacent):
    found = (finding for finding in record.findings if finding.defect == "duplicate_step")
    return {finding.step for finding in found if not adjacent or finding.step - 1 in finding.related}


RULES = (
    ("Repetition", "`duplicate_step` of the step before", lambda record, _: duplicates(record, True)),
    ("Repetition", "naive: the same call as the step before", lambda _, repeats: repeats),
    ("Repetition", "`duplicate_step` of any step", lambda record, _: duplicates(record, False)),
    ("No Influence", "`dead_step`", lambda record, _: {f.step for f in record.findings if f.defect == "dead_step"}),
    ("No Influence", "naive: every step", lambda record, _: set(range(1, record.steps + 1))),
)


def f1(counts):
    hits, flagged, labelled = map(sum, zip(*counts, strict=True))
    return 2 * hits / (flagged + labelled or 1)


def against_labels(data, results):
    folder = data / "labelled/se-agent-relations"
    labels = defaultdict(set)
    for row in runs.rows(folder / "labels.csv"):
        labels[row["run"], row["label"]].add(int(row["step"]))
    unaligned = {row["run"]: row["unaligned"] for row in runs.rows(folder / "runs.csv")}
    print("| label | flagged by | held-out precision | recall | F1 (95% over runs) | F1, tuning | F1, all |")
    print("|---" * 7 + "|")
    for label, name, rule in RULES:
        counts = defaultdict(list)
        for run, result in results:
            id = run.path.stem
            if id in unaligned and not (label == "No Influence" and "result_action" in unaligned[id]):
                flagged, labelled = rule(*result), labels[id, label]
                counts[runs.half(run.task)].append((len(flagged & labelled), len(flagged), len(labelled)))
        held, tuning, chance = counts["held-out"], counts["tuning"], random.Random(0)
        hits, flagged, labelled = map(sum, zip(*held, strict=True))
        low, *_, high = quantiles([f1(chance.choices(held, k=len(held))) for _ in range(2000)], n=40)
        figures = f"{hits / flagged:.2f} | {hits / labelled:.2f} | {f1(held):.3f} ({low:.2f}–{high:.2f})"
        print(f"| {label} | {name} | {figures} | {f1(tuning):.3f} | {f1(held + tuning):.3f} |")


def rates(results):
    groups = defaultdict(list)
    for run, (record, _) in results:
        groups[f"{run.format}{', everyday' * (run.source == 'everyday')}"].append(record)
    columns = {name: records for name, records in sorted(groups.items()) if len(records) >= FEWEST}
    columns["others"] = [record for records in groups.values() if len(records) < FEWEST for record in records]
    for outcome in ("pass", "fail"):
        columns[f"all {outcome}ing"] = [record for run, (record, _) in results if run.outcome == outcome]
    print("| |", " | ".join(f"{name} ({len(records)})" for name, records in columns.items()), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in (*DEFECTS, *CONTROL_PARTS):
        cell = defect_cell if name in DEFECTS else control_cell
        print(f"| `{name}` |", " | ".join(cell(name, records) for records in columns.values()), "|")


def defect_cell(name, records):
    """Percent with a finding, at warning or worse, and at error."""
    shown = [record for record in records if record.defects[name].observable]
    if not shown:
        return "–"
    tests = (
        lambda record: any(finding.defect == name for finding in record.findings),
        lambda record: record.defects[name].band != "none",
        lambda record: record.defects[name].band == "error",
    )
    return " / ".join(f"{100 * fmean(map(test, shown)):.0f}" for test in tests) + among(shown, records)


def control_cell(name, records):
    values = [record.control[name] for record in records if record.control[name] is not None]
    return f"{fmean(values):.2f}{among(values, records)}" if values else "–"


def among(some, records):
    return f" (of {len(some)})" if len(some) < len(records) else ""


def draw(results, count, chance):
    for name in (*DEFECTS, *CONTROL_PARTS):
        found = [(run, [f for f in (*r.findings, *r.control_findings) if f.defect == name]) for run, (r, _) in results]
        found = [(run, findings) for run, findings in found if findings]
        print(f"\n## {name}, in {len(found)} runs")
        for run, findings in chance.sample(found, min(count, len(found))):
            finding = chance.choice(findings)
            print(f"{run.path}, step {finding.step} {finding.related}: {finding.why}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--draw", type=int, metavar="N", help="also list findings of each kind, from N runs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    corpus, studied = runs.corpus(arguments.data, arguments.unpacked), runs.studied(arguments.data)
    with Pool() as pool:
        results = list(zip(corpus + studied, pool.map(read, corpus + studied, 8), strict=True))
    against_labels(arguments.data, results[len(corpus) :])
    print()
    rates(results[: len(corpus)])
    if arguments.draw:
        draw(results, arguments.draw, random.Random(arguments.seed))


if __name__ == "__main__":
    main()
