"""A record that was stored before a defect had a detector still shows, with that defect as unknown."""

import csv

import pytest

from stallwatch.batch.runs.run import Run
from stallwatch.batch.runs.traces import Trace
from stallwatch.batch.scanning.summary import summarise
from stallwatch.dashboards import terminal
from stallwatch.dashboards.reports.group import group_page
from stallwatch.dashboards.reports.session import session_page
from stallwatch.dashboards.spreadsheet import sessions_csv
from stallwatch.dashboards.terminal.summary import whole_summary
from tests.support.records import record


@pytest.fixture
def old():
    made = record("old", {"duplicate_step": 0.9})
    del made.defects["dead_step"]
    return made


def test_on_a_terminal(old):
    card = terminal.as_text(terminal.session_card(old, all_findings=True))
    [row] = [line for line in card.splitlines() if "dead_step" in line]
    assert "not observable" in row
    assert "dead_step" in "".join(map(terminal.as_text, whole_summary(summarise([old]), terminal.WIDE)))


def test_in_csv(old):
    [row] = csv.DictReader(sessions_csv([old]).splitlines())
    assert (row["dead_step_band"], row["duplicate_step_risk"]) == ("", "0.9")


def test_in_reports(old):
    run = Run(old, Trace())
    _, _, unseen = session_page(run, {}).partition("The log cannot show: ")
    assert "dead step" in unseen.partition("</p>")[0]
    assert "Duplicate step" in group_page("All", [run], {})
