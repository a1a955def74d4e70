"""`fingerprint`, `compare`, `grep` and `report`, as commands."""

import json

import pytest

from stallwatch.monitor.config import EngineConfig
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.journal import Journal
from tests.support.engine import IDLE
from tests.support.habits import admitted, stories, story, write
from tests.support.product import only_sentence
from tests.support.transcript import stuck

OLD, NEW = stories("careful", 10, passes=10), stories("hasty", 10, passes=1)


@pytest.fixture
def logs(cli):
    write(cli.home / "runs/old", OLD)
    write(cli.home / "runs/new", NEW)


@pytest.fixture
def stored(cli):
    journal = Journal(cli.home / "journal.db")
    Pipeline(journal, Metrics(journal), IDLE, EngineConfig()).ingest(
        admitted([*OLD, *NEW, story("stuck-1", "loop " * 5)])
    )
    journal.database.close()
    cli.variables["STALLWATCH_DATA"] = str(cli.home)


def test_fit_takes_its_classes_from_the_manifest_and_identify_goes_on_past_a_bad_file(cli, logs):
    rows = (f"{log.relative_to(cli.home)},{log.parent.name}\n" for log in cli.home.glob("runs/*/*"))
    (cli.home / "runs.csv").write_text("path,config\n" + "".join(rows))
    said = cli.ok("fingerprint", "fit", "runs", "--manifest", "runs.csv", "--out", "model.json", "--html", "a.html")
    assert "Learnt 2 configs from 20 runs" in said and 'class="matrix"' in (cli.home / "a.html").read_text()
    run = cli("fingerprint", "identify", "runs/new", "runs.csv", "--model", "model.json", "--json")
    lines = list(map(json.loads, run.stdout.splitlines()))
    assert (run.returncode, [line["config"] for line in lines]) == (2, ["new"] * 10)
    assert lines[0].keys() >= {"source", "probability", "unknown"}


def test_compare_is_a_gate_with_a_summary(cli, logs):
    run = cli("compare", "runs/old", "runs/new", "--fail-on", "regression", "--markdown", "summary.md", "--json")
    assert (run.returncode, json.loads(run.stdout)["drift"]) == (1, True)
    assert r"Regression: pass\_rate went from 100.0% to 10.0%" in (cli.home / "summary.md").read_text()
    better = cli.ok("compare", "config=hasty", "config=careful", "--logs", "runs", "--fail-on", "regression")
    assert "Drift: B works differently" in better and "No regression." in better


def test_the_store_gives_what_the_logs_give(cli, logs, stored):
    [from_logs] = cli.lines("compare", "runs/old", "runs/new", "--json")
    [from_store] = cli.lines("compare", "config=careful", "config=hasty", "--json")
    assert [from_logs[key] for key in ("jsd", "p", "vocabulary")] == [from_store[k] for k in ("jsd", "p", "vocabulary")]
    hits = cli.lines("grep", "edit test", "--json")
    assert {hit["config"] for hit in hits} == {"careful"}
    assert [hit["matches"] for hit in cli.lines("grep", "edit test", "runs", "--json")] == [h["matches"] for h in hits]


def test_a_named_pattern_serves_both_scan_and_grep(cli, logs):
    (cli.home / "s.toml").write_text('[patterns]\nuntested = "^ !test+ $"')
    records = cli.lines("scan", "runs/new", "--config", "s.toml", "--json")
    assert [alert["pattern"] for record in records for alert in record["alerts"]] == ["untested"] * 10
    run = cli("grep", "untested", "runs", "--config", "s.toml", "--fail-on", "match")
    assert run.returncode == 1 and "11 of 20 sessions matched" in run.stdout and "The pass rate is 18%" in run.stdout


def test_report_of_a_stored_session_and_of_a_config(cli, stored):
    assert "It was still stuck" in cli.ok("report", "stuck", "--out", "-")
    cli.ok("report", "--where", "config=hasty,since=2026-01-05T05:00")
    assert "5 runs, from 2026-01-05 05:00 UTC" in (cli.home / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["compare", "runs/old", "nowhere"], {}, "nowhere: no such file"),
        (["grep", "edit", "runs", "--where", "config=other"], {}, "No session fits `config=other`"),
        (["scan", "runs"], {"STALLWATCH_PATTERNS__A": "eddit"}, "the nearest is `edit`"),
        (["scheduler", "--keep-days", "0"], {}, "--keep-days"),
        (["scheduler"], {"STALLWATCH_REPLAY__RUNNER": "./replay"}, "budget"),
    ],
)
def test_a_mistake_is_one_sentence(cli, logs, arguments, variables, cause):
    assert cause in only_sentence(cli(*arguments, **variables))


def test_a_report_does_not_replace_its_log(cli):
    before = (log := stuck().write(cli.home / "log.jsonl")).read_bytes()
    run = cli("report", log, "--out", "log.jsonl")
    assert (run.returncode, log.read_bytes()) == (2, before)
