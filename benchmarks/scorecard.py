"""The scorecard against a model's labels and people's, and its rates on real runs.

python -m benchmarks.scorecard DATA [--part tuning|set-aside] [--draw N] [--seed N]

A finding is right if the labellers name one of its steps. Most findings are the laps of long loops, so it is stricter
to count those of one defect in one run as one. A defect is flagged from `warning` on, and a part of control by a
finding. An interval without width only means that the sample held no counter-example. The runs lack the logs of
sub-agents, which the two defects of workflow need.

People labelled repetition only between neighbours, so a true repeat of an earlier step counts as wrong against them.
"""

import argparse
import random
import time
from collections import defaultdict
from multiprocessing import Pool
from statistics import fmean, quantiles

from benchmarks import runs, split
from benchmarks.readings import scores, sheet
from benchmarks.readings.draw import is_unseen
from stallwatch.batch.scanning.scan import scan
from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS, DIMENSIONS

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


def dead_steps(record):
    found = (finding for finding in record.findings if finding.defect == "dead_step")
    return {step for finding in found for step in (finding.step, *finding.related)}


RULES = (
    ("Repetition", "`duplicate_step` of the step before", lambda record, _: duplicates(record, True)),
    ("Repetition", "naive: the same call as the step before", lambda _, repeats: repeats),
    ("Repetition", "`duplicate_step` of any step", lambda record, _: duplicates(record, False)),
    ("No Influence", "`dead_step`", lambda record, _: dead_steps(record)),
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
    print("| label | flagged by | precision | recall | F1 (95% over runs) | F1, set aside |")
    print("|---" * 6 + "|")
    for label, name, rule in RULES:
        counts = defaultdict(list)
        for run, result in results:
            id = run.path.stem
            if id in unaligned and not (label == "No Influence" and "result_action" in unaligned[id]):
                flagged, labelled = rule(*result), labels[id, label]
                counts[run.part].append((len(flagged & labelled), len(flagged), len(labelled)))
        both = counts[split.TUNING] + counts[split.SET_ASIDE]
        chance = random.Random(0)
        hits, flagged, labelled = map(sum, zip(*both, strict=True))
        low, *_, high = quantiles([f1(chance.choices(both, k=len(both))) for _ in range(2000)], n=40)
        figures = f"{hits / (flagged or 1):.2f} | {hits / labelled:.2f} | {f1(both):.3f} ({low:.2f}–{high:.2f})"
        print(f"| {label} | {name} | {figures} | {f1(counts[split.SET_ASIDE]):.3f} |")


def print_table(rows):
    heading, *body = rows
    print("|", " | ".join(heading), "|")
    print("|---" * len(heading) + "|")
    for row in body:
        print("|", " | ".join(map(str, row)), "|")
    print()


def quiet_and_loud(results):
    """Yields the rows on how often healthy sessions are troubled, and loops are not passed over."""
    everyday = [record for run, (record, _) in results if run.source == "everyday"]
    passing = [record for run, (record, _) in results if run.outcome == "pass"]
    loops = [record for run, (record, _) in results if run.label == "stuck"]
    rows = {
        "everyday sessions with a defect at `error`": [has_error(record, DEFECTS) for record in everyday],
        "passing runs with a `dead_step` finding": [bool(dead_steps(record)) for record in passing],
        "real loops with a defect of tool use at `error`": [has_error(r, DIMENSIONS["tool_use"]) for r in loops],
    }
    yield "runs", "count", "of", "share"
    for name, answers in rows.items():
        yield name, sum(answers), len(answers), f"{fmean(answers):.1%}"


def has_error(record, defects):
    return any(record.defect(name).band == "error" for name in defects)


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
    parser.add_argument("--part", choices=[split.TUNING, split.SET_ASIDE], default=split.SET_ASIDE)
    parser.add_argument("--draw", type=int, metavar="N", help="also list findings of each kind, from N runs")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    real = [run for run in runs.real(arguments.data, arguments.unpacked) if run.part == arguments.part]
    real = list(filter(is_unseen, real))
    studied = runs.studied(arguments.data)
    cases = sheet.labelled(arguments.data, arguments.unpacked, arguments.part)
    wanted = list(dict.fromkeys([*real, *studied, *(case.run for case in cases)]))
    with Pool() as pool:
        read_runs = dict(zip(wanted, pool.map(read, wanted, 8), strict=True))
    results = [(run, read_runs[run]) for run in real]
    scanned = [(case, read_runs[case.run][0]) for case in cases]

    for table in (scores.what_is_said, scores.accuracy, scores.calibration):
        print_table(table(scanned))
    print_table(quiet_and_loud(results))
    against_labels(arguments.data, [(run, read_runs[run]) for run in studied])
    print()
    rates(results)
    if arguments.draw:
        draw(results, arguments.draw, random.Random(arguments.seed))


if __name__ == "__main__":
    main()
