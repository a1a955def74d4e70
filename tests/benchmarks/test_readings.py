"""The labels of defects: the sheets, the draw, what a labeller sees, and the figures."""

from pathlib import Path

import pytest

from benchmarks import runs, split
from benchmarks.readings import draw, fit, scores, sheet
from benchmarks.readings.view import View
from stallwatch.monitor.record import Finding
from tests.support.records import record


def case(name, chance, question, *answers):
    answered = {other: [] for other in sheet.QUESTIONS} | {question: list(map(sheet.steps_in, answers))}
    return sheet.LabelledRun(runs.Run(Path(name), "corpus", task=name), chance, answered)


def row_of(table, name):
    heading, *rows = table
    return next(dict(zip(heading, row, strict=True)) for row in rows if name in row[0])


@pytest.mark.parametrize("part", [split.TUNING, split.SET_ASIDE])
def test_each_run_of_a_sheet_has_two_readings_and_nothing_but_steps(part):
    rows = runs.rows(runs.OWN_LABELS / f"defects-{part}.csv")
    assert [row["reading"] for row in rows] == ["A", "B"] * len({row["path"] for row in rows})
    for row in rows:
        assert 0 < float(row.pop("chance")) <= 1
        del row["path"], row["reading"]
        assert all(answer in ("no", "unclear") or sheet.steps_in(answer) for answer in row.values())


def test_the_drawn_runs_stand_for_all_and_a_rare_stratum_is_taken_whole():
    strata = {runs.Run(Path(str(n)), "corpus"): {"any", "dead_step"} if n < 9 else {"any"} for n in range(2000)}
    chances = [chance for _, chance in draw.drawn(strata)]
    assert chances[:10] == [1] * 9 + [0.012]
    assert sum(1 / chance for chance in chances) == pytest.approx(2000, rel=0.4)


def test_a_labeller_sees_repeats_and_failures_as_the_log_has_them(agent):
    agent.hears("Build it.").says("First make.").fail("make", "no rule").fail("make", "no rule")
    assert list(View().lines(agent.events))[1:] == [
        "PERSON: Build it.",
        "1 “First make.” $ make → [error] no rule",
        "2 =1 → [error] =1",
    ]


def test_a_run_counts_by_its_chance_and_a_split_answer_counts_half():
    flagged = record("s", {"dead_step": 0.9})
    scanned = [
        (case("hit", 1, "dead_step", "3-9", "4"), flagged),
        (case("split", 0.5, "dead_step", "3-9", "no"), flagged),
        (case("missed", 0.25, "dead_step", "5", "5"), record("s", {"dead_step": 0.1})),
    ]
    row = row_of(scores.accuracy(scanned), "dead_step")
    assert (row["precision"][:4], row["recall"][:4], row["agreement"][:4]) == ("0.67", "0.33", "0.67")
    assert row_of(scores.what_is_said(scanned), "`error` bands")["right"][:4] == "0.67"


@pytest.mark.parametrize(("named", "right"), [("2-4", "1.00"), ("20-30", "0.00")])
def test_a_finding_is_right_only_at_the_steps_that_the_labellers_name(named, right):
    finding = Finding(defect="dead_step", step=9, related=[4], why="Unused.")
    scanned = [(case("run", 1, "dead_step", named, named), record("s", {"dead_step": 0.9}, findings=[finding]))]
    assert row_of(scores.what_is_said(scanned), "shown by default")["right"][:4] == right


@pytest.mark.parametrize(("with_defect", "fitted"), [(9, []), (10, ["dead_step"])])
def test_a_defect_that_few_runs_have_keeps_its_prior(with_defect, fitted):
    yes = case("yes", 1, "dead_step", "3", "3"), record("s", {"dead_step": 0.9})
    no = case("no", 1, "dead_step", "no", "no"), record("s", {"dead_step": 0.1})
    assert list(fit.defect_models([yes] * with_defect + [no] * 60)) == fitted
