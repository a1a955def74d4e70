"""Other people's logs, against the counts and labels that come with them."""

import csv
import tarfile

import pytest

from benchmarks import runs, scenarios, stuck
from stallwatch.monitor.sources.readers.unread import UnreadFormat
from tests.support.engine import events_in, read, records_of


def test_every_sample_has_its_known_number_of_steps(cli, data):
    samples = data / "samples"
    with (samples / "index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["path"].startswith(("claude-code/", "atif/"))]
    steps = dict.fromkeys((row["path"] for row in rows), 0)
    for record in cli.lines("scan", "--json", samples / "claude-code", samples / "atif"):
        steps[record["source"].removeprefix(f"{samples}/")] += record["steps"]
    # The index counts no commands that are kept in an ATIF `message`. A continuation is read with its first file.
    written = {
        "atif/openhands/hello-world.trajectory.no_function_calling.json": 2,
        "atif/terminus_2/hello-world-context-summarization-linear-history.trajectory.cont-1.json": 3 + 4,
    }
    assert steps == {row["path"]: int(row["steps"]) for row in rows} | written


def test_the_short_logs_of_nine_harnesses_have_their_known_steps_or_are_refused_by_name(data):
    with (data / "harnesses/index.csv").open() as index, tarfile.open(data / "harnesses/logs.tar.xz") as archive:
        rows = list(csv.DictReader(index))
        logs = {file.name.removeprefix("./"): archive.extractfile(file).read() for file in archive if file.isfile()}
    for row in rows:
        if row["format"] in ("aider", "antigravity", "kiro-cli"):
            with pytest.raises(UnreadFormat):
                read(logs[row["path"]])
        elif row["steps"]:
            records = records_of(events_in(logs[row["path"]]))
            assert {record.harness for record in records} == {row["format"]}, row["path"]
            assert sum(record.steps for record in records) == int(row["steps"]), row["path"]


def test_a_captured_run_has_the_tokens_that_its_model_reported(cli, data):
    [record] = cli.lines("scan", "--json", data / "captures/claude-code/log")
    assert record["tokens"] == {"input": 15_500, "output": 400, "cache_read": 2000, "cache_write": 0}
    assert [(alert["step"], alert["related"]) for alert in record["alerts"]] == [(9, [6, 7, 8])]


def wrongly_judged(cli, runs):
    first = {
        r["source"]: (r["alerts"] or [{}])[0].get("step") for r in cli.lines("scan", "--json", *(r.path for r in runs))
    }
    steps = {run: first[str(run.path)] for run in runs}
    return {run.path.name.split(".")[0] for run, step in steps.items() if step not in (run.window or [None])}


def test_each_stuck_scenario_alerts_in_time_and_no_healthy_one_does(cli, data):
    assert wrongly_judged(cli, runs.scenarios(data / "scenarios", "")) == set()


def test_so_does_each_reported_case(data):
    steps = {run: stuck.first_alerts(run, "normal")[0]["stallwatch"] for run in stuck.cases(data)}
    assert len(steps) > 20
    assert [run.path.name for run, step in steps.items() if step not in (run.window or [None])] == []


def test_so_do_our_own_in_other_formats_but_for_one_that_is_a_lap_late(cli, tmp_path):
    scenarios.write(tmp_path)
    assert wrongly_judged(cli, runs.scenarios(tmp_path, "")) <= {"deletes-the-crashing-pod"}
