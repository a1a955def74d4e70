import csv

import pytest

from stallwatch.batch.scanning.summary import summarise
from stallwatch.dashboards.spreadsheet import sessions_csv, summary_csv
from tests.support.records import record


def row_of(record):
    [row] = csv.DictReader(sessions_csv([record]).split("\n"))
    return row


def test_a_row_holds_what_is_known_and_leaves_the_rest_empty():
    row = row_of(record("s", {"dead_step": 0.6}, alert="resolved", outcome="pass", fragile=False, pb=0.0))
    assert {name: cell for name, cell in row.items() if cell} == {
        "v": "1",
        "session": "s",
        "source": "s.jsonl",
        "state": "ended",
        "config": "a",
        "steps": "10",
        "outcome": "pass",
        "fragile": "false",
        "pb": "0.0",
        "alert_count": "1",
        "alerts": "stuck",
        "tags": "{}",
        "dead_step_evidence": "0.3",
        "dead_step_risk": "0.6",
        "dead_step_band": "warning",
    }


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2", "'-2"),
        ("＋1", "'＋1"),
        ("\t=1\r\n\x1b\0", "�=1����"),
        ('größe, "a=b"', 'größe, "a=b"'),
    ],
)
def test_text_stays_text(text, cell):
    assert row_of(record("s", task=text))["task"] == cell


def test_the_summary_has_a_row_a_measure():
    runs = [record(str(n), config="=a", pb=pb, tags={"scenario": "web"}) for n, pb in enumerate([0.5, 0.6, 0.7])]
    lines = summary_csv(summarise(runs)).split("\n")
    assert lines[:2] == ["v,config,measure,scenario,value,low,high,runs,tasks", "1,'=a,pass_rate,,,,,0,0"]
    assert lines[-1] == "1,'=a,scenario_pb,web,0.6,0.3516,0.8484,3,3"
