import csv
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from stallwatch.batch.scanning.summary import summarise
from stallwatch.dashboards import terminal
from stallwatch.dashboards.terminal.summary import whole_summary
from stallwatch.monitor.config import EngineConfig
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.journal import Journal
from tests.support.engine import IDLE, events_in
from tests.support.product import COMMAND
from tests.support.records import record
from tests.support.transcript import Transcript, healthy, stuck


@pytest.fixture
def runs(cli):
    """22 healthy runs of the config `new`, and a stuck one of `old`, which is read last."""
    rows = ["path,config,task,outcome,scenario", "runs/stuck.jsonl,old,t-0,fail,web"]
    stuck().write(cli.home / "runs/stuck.jsonl")
    for number in range(22):
        healthy(f"healthy-{number}").write(cli.home / f"runs/{number}.jsonl")
        rows.append(f"runs/{number}.jsonl,new,t-{number % 11},pass,{'web' if number % 11 else 'api'}")
    (cli.home / "runs.csv").write_text("\n".join(rows))
    return "runs", "--manifest", "runs.csv"


def on_terminal(cli, *arguments):
    """What standard error shows on a terminal, and what goes down the pipe of standard output."""
    screen, device = pty.openpty()
    environment = cli.variables | {"TERM": "xterm", "COLUMNS": "80"}
    with open(cli.home / "out", "w") as out:
        process = subprocess.Popen([COMMAND, *arguments], env=environment, cwd=cli.home, stdout=out, stderr=device)
    os.close(device)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:  # Linux tells the end by an error
        while chunk := reader.read(4096):
            shown += chunk
    process.wait()
    return shown.decode(), (cli.home / "out").read_text()


def test_many_sessions_get_the_worst_twenty_and_a_summary_in_80_columns(cli, runs):
    report = cli.ok("scan", *runs, COLUMNS="80")
    assert report.splitlines()[1].startswith("stuck-1 ")
    assert (report.count("healthy-"), max(map(len, report.splitlines())) <= 80) == (19, True)
    assert "3 more: --limit N or --all lists them." in report
    assert re.search(r"\n#1 +new +22 +100% 74–100 +0% 0–26 +0% 0–26 +\d\.\d\d ±\.01", report)
    assert re.search(r"\n#2 +old +1 +0% +- +100% +\d\.\d\d *\n", report)
    assert re.search(r"PB by scenario +#1 new +#2 old *\nweb .*\napi ", report)
    assert cli.ok("scan", *runs, "--all").count("healthy-") == 22
    assert cli.ok("scan", *runs, "--limit", 5).count("healthy-") == 4


def test_one_session_gets_its_scorecard_as_show_gives_it(cli):
    log = stuck().write(cli.home / "log")
    journal = Journal(cli.home / "journal.db")
    Pipeline(journal, Metrics(journal), IDLE, EngineConfig()).ingest(events_in(log.read_bytes()))
    database = "--database", f"sqlite:///{cli.home}/journal.db"
    for command in ("scan", log), ("show", "stuck", *database):
        report = cli.ok(*command)
        assert re.search(r"`pytest -q` repeats step (.*\n)+  cost +\d steps.*\n  to do +See whether", report)
        assert "PB" not in report and "task fails" not in report
        whole = cli.ok(*command, "--findings")
        assert re.search(r"\nPB 0\.\d\d\. The log can show", whole)
        assert re.search(r"\n  wrapper_workflow +- +- +not observable", whole)
    assert re.search(r"\nstuck-1 +stuck +\w+ +8 ", cli.ok("sessions", *database))


def test_programs_get_sessions_or_the_summary_as_json_or_csv(cli, runs):
    rows = list(csv.DictReader(cli.ok("scan", *runs, "--csv").splitlines()))
    assert (len(rows), [rows[-1][name] for name in ("session", "scenario", "alerts")]) == (
        23,
        ["stuck-1", "web", "stuck"],
    )
    new, old = cli.lines("scan", *runs, "--summary", "--json")
    assert (new["v"], new["config"], list(new["scenarios"]), old["runs"]) == (1, "new", ["api", "web"], 1)
    assert new["pass_rate"] == {"value": 1.0, "interval": [0.7412, 1.0], "runs": 22, "tasks": 11}
    assert "\n1,old,alert_rate,,1.0,,,1,1\n" in cli.ok("scan", *runs, "--summary", "--csv")


@pytest.mark.parametrize("flags", [("--json", "--csv"), ("--limit=1", "--all"), ("--limit=1", "--json")])
def test_flags_that_exclude_each_other(cli, flags):
    run = cli("scan", healthy().write(cli.home / "log"), *flags)
    assert (run.returncode, run.stdout) == (2, "")


def test_a_failed_gate_names_the_sessions_and_why(cli, runs):
    run = cli("scan", *runs, "--json", "--fail-on", "error")
    session, verdict = run.stderr.splitlines()
    assert (run.returncode, verdict) == (1, "stallwatch: 1 of 23 sessions failed --fail-on error.")
    assert session.startswith(f"stallwatch: stuck-1 ({cli.home}/runs/stuck.jsonl): stuck alert at step 7")
    assert cli("scan", "runs/0.jsonl", "--fail-on", "warning").returncode == 0
    assert cli("scan", "runs", "missing", "--fail-on", "error").returncode == 2


def test_a_band_fails_the_gate_without_an_alert(cli):
    run = cli("scan", Transcript().user("Look.").work(300).write(cli.home / "log"), "--json", "--fail-on", "warning")
    assert (run.returncode, '"alerts":[]' in run.stdout, "long_chain warning" in run.stderr) == (1, True, True)


def test_a_terminal_gets_a_bar_for_many_files_with_messages_on_their_own_line(cli, runs):
    shown, piped = on_terminal(cli, "scan", "--json", "runs", "missing[/b].jsonl")
    assert "24/24" in shown
    assert f"\r\x1b[2Kstallwatch: {cli.home}/missing[/b].jsonl: no such file or directory.\r\n" in shown
    assert [line[0] for line in piped.splitlines()] == ["{"] * 23
    assert on_terminal(cli, "scan", "--json", "runs/0.jsonl")[0] == ""


def test_a_bar_leaves_what_is_piped_as_it_is(cli, runs):
    shown, piped = on_terminal(cli, "convert", "runs")
    assert "23/23" in shown
    assert {line[0] for line in piped.splitlines()} == {"{"}


@pytest.mark.parametrize("flags", [["--json"], ["--csv", "--summary"]])
def test_a_pipe_does_not_wait_for_rich_to_load(cli, runs, flags):
    imports = cli("scan", *runs, *flags, PYTHONPROFILEIMPORTTIME="1").stderr
    assert "stallwatch.batch.scanning.scan" in imports
    assert not re.search(r"\| +rich\b", imports)


@pytest.mark.parametrize("width", [80, 160])
def test_twenty_configs_on_fifteen_scenarios_lose_and_fold_no_number(width):
    configs = summarise(
        record(f"{c}-{s}-{pb}", config=f"[b]harness-{c}\x1b/{'model' * 9}", tags={"scenario": f"漢字{s}" * 9}, pb=pb)
        for c in range(20)
        for s in range(15)
        for pb in (0.5, 0.6, 0.7)
    )
    report = "".join(terminal.as_text(part, width) for part in whole_summary(configs, width))
    assert (report.count("0.60 ±.25"), report.count("[b]harness-"), "\x1b" in report) == (300, 20, False)
