"""A job that is started again and again, in `scan` and live."""

from datetime import timedelta

import pytest
from sqlalchemy import event as sql_event

from stallwatch.batch.scanning.scan import Scan
from stallwatch.monitor.config import EngineConfig
from stallwatch.streams.learning import catch_up
from tests.support.engine import IDLE, INTAKE, NOW
from tests.support.monitor import Monitor
from tests.support.transcript import LONG_AGO

APART = 90  # seconds
PROMPT = "Publish the release notes."
DENIED = "error: upload denied: the token has expired"


def call(command, output="", status="ok"):
    return [
        {"type": "call", "tool": "bash", "args": {"command": command}},
        {"type": "result", "output": output, "status": status},
    ]


def fail(command, output):
    return call(command, output, "error")


def say(text, role="agent"):
    return [{"type": "message", "role": role, "text": text}]


def denied(number):
    return call("cat NOTES.md", "# 2.4") + fail("./publish.sh", f"09:{number % 60:02}:07 {DENIED}") + say("No luck.")


def attempt(number, story=denied, prompt=PROMPT, apart=APART, **facts):
    """The events of one session. Each is a second later than the last."""
    drafts = [{"type": "session", "harness": "mine", "cwd": "/srv/notes", **facts}, *say(prompt, "user")]
    drafts += [*story(number), {"type": "end"}]
    began = LONG_AGO + timedelta(seconds=number * apart)
    return [
        INTAKE.admit(
            {"v": 1, "id": str(n), "session": f"s{number}", "time": began + timedelta(seconds=n), **draft}, NOW
        )
        for n, draft in enumerate(drafts)
    ]


def scanned(sessions, **settings):
    """The records, with each session in a file of its own, and those in reverse."""
    scan = Scan(IDLE, EngineConfig(**settings))
    for events in reversed(sessions):
        scan.add(events, NOW.timestamp())
    return scan.records()[::-1]


def alerted(sessions, **settings):
    return [number for number, record in enumerate(scanned(sessions, **settings), 1) if record.alerts]


def test_the_fifth_session_has_the_alert_and_it_says_what_failed():
    records = scanned([attempt(number) for number in range(8)])
    assert [len(record.alerts) for record in records] == [0, 0, 0, 0, 1, 0, 0, 0]
    [alert] = records[4].alerts
    assert (alert.kind, alert.pattern, alert.step, alert.cost.steps) == ("stuck", "restarted job", 2, 2)
    assert alert.why.startswith("This job has been started 5 times in a row since 2026-01-05 09:00 UTC")
    assert "`./publish.sh` failed" in alert.why
    assert records[4].open_alerts == ["stuck"]


def test_a_long_series_alerts_ever_more_seldom():
    assert alerted([attempt(number) for number in range(85)]) == [5, 20, 80]


@pytest.mark.parametrize(("sensitivity", "first"), [("high", 4), ("low", 6)])
def test_the_sensitivity_moves_the_alert(sensitivity, first):
    assert alerted([attempt(number) for number in range(8)], sensitivity=sensitivity) == [first]


FAILING = {
    "a look around after the failure": lambda n: fail("./publish.sh", DENIED) + call(f"ls dir{n}", f"file{n}"),
    "another call each time": lambda n: fail(f"./publish.sh --try {'abcdefgh'[n]}", DENIED),
    "a comment, and then it gives up": lambda n: (
        fail("./publish.sh", DENIED) + call(f"board comment 'try {n}'", f"comment {n}") + say("I couldn't publish.")
    ),
    "new edits and the same failing test": lambda n: (
        call(f"sed -i s/a{n}/b/ app.py") + fail("pytest", f"FAILED test_app.py::test_sum\n1 failed in 0.{n}1s")
    ),
    "cut off after an edit": lambda n: fail("pytest", "FAILED a.py::test_b\n1 failed") + call(f"sed -i s/{n}/b/ a.py"),
    "a missing file, and it gives up": lambda n: (
        fail("cat in.csv", "cat: in.csv: No such file") + say("I can't go on.")
    ),
    "no failing call, but it gives up": lambda n: (
        call("board show", "needs approval") + say(["I am blocked here.", "Without approval I cannot go on."][n % 2])
    ),
    "an error of the API before any call": lambda n: say(f"API Error: 401 request_id: req_0{n}aB3x9Zk", "harness"),
    "a turn that dies": lambda n: [{"type": "wait", "blocked_by": "api_error", "detail": "Credit balance is too low"}],
}


@pytest.mark.parametrize("story", FAILING)
def test_a_job_fails_alike(story):
    assert alerted([attempt(number, FAILING[story]) for number in range(8)]) == [5]


HEALTHY = {
    "it is cured": lambda n: fail("make", "error: no lib") + call("apt install lib", "done") + call("make", "built"),
    "it is worked around": lambda n: fail("python a.py", "python: command not found") + call("python3 a.py", "sent"),
    "new work is committed": lambda n: (
        call(f"git commit -am 'item {n}'", f"[main 1a2b3c{n}] item {n}\n 1 file changed")
        + fail("pytest", "FAILED old.py::test_a")
    ),
    "the failure changes": lambda n: fail("pytest", f"FAILED test_app.py::test_{'abcdefgh'[n]}\n{9 - n} failed"),
    "there is nothing to do": lambda n: fail("cat inbox.md", "cat: inbox.md: No such file") + say("Nothing to do."),
    "it finds nothing": lambda n: call("gh issue list", "[]") + say("I couldn't find any new issue."),
    "a report exits with 1": lambda n: fail("npm outdated", "left-pad 1.1.0 1.3.0") + say("One is outdated."),
    "a report of others' trouble": lambda n: call("./triage", "ok") + say("Two reviews are blocked. One can't merge."),
    "a report with a caveat": lambda n: call(f"echo {n} > report.md") + say("Written. I couldn't check staging."),
    "every fourth succeeds": lambda n: denied(n) if n % 4 else call("./publish.sh", "published"),
    "a person takes over": lambda n: denied(n) + say("Leave it, and tidy up.", "user") + call("rm -r tmp"),
}


@pytest.mark.parametrize("story", HEALTHY)
def test_a_job_that_gets_on_is_no_loop(story):
    assert alerted([attempt(number, HEALTHY[story]) for number in range(8)]) == []


@pytest.mark.parametrize(
    "differing",
    [
        lambda n: {"prompt": f"Publish the notes of ticket REL-{n}."},
        lambda n: {"cwd": f"/runs/trial-{n}"},
        lambda n: {"task": "publish"},
        lambda n: {"cwd": "/testbed"},
        lambda n: {"tags": {"integrity": "evaluation"}},
        lambda n: {"apart": 1},
    ],
    ids=["other tickets", "a folder each", "a named task", "SWE-bench", "an evaluation", "side by side"],
)
def test_other_jobs_and_independent_attempts_are_no_restarts(differing):
    assert alerted([attempt(number, **differing(number)) for number in range(8)]) == []


def test_the_task_that_a_ci_job_gives_is_no_benchmarks():
    assert alerted([attempt(number, task="shop/nightly", tags={"ci_job": "shop/nightly"}) for number in range(8)])


def test_a_prompt_may_count_its_attempts_and_other_jobs_may_run_in_between():
    prompts = [f"{PROMPT} This is attempt {n // 2 + 1}, at 09:{n:02}:00." if n % 2 else f"Job {n}" for n in range(12)]
    assert alerted([attempt(number, prompt=prompt) for number, prompt in enumerate(prompts)]) == [10]


def test_the_settings_can_exempt_the_call_or_the_session():
    sessions = [attempt(number, tags={"team": "lab"}) for number in range(8)]
    assert alerted(sessions, exempt={"commands": ["./publish.sh"]}) == []
    assert alerted(sessions, exempt={"tags": {"team": "lab"}}) == []


def run_live(monitor, events):
    for event in events:
        monitor.now = event.time
        monitor.ingest([event])
        monitor.pass_time(0)


def alerts_in(monitor, count):
    return {n + 1: record.alerts[0] for n in range(count) if (record := monitor.journal.record(f"s{n}")).alerts}


@pytest.fixture
def monitor(location):
    yield (monitor := Monitor(location))
    monitor.journal.database.close()


def test_live_it_pages_while_the_session_runs_and_agrees_with_scan(monitor):
    sessions = [attempt(number) for number in range(7)]
    for events in sessions[:4]:
        run_live(monitor, events)
    run_live(monitor, sessions[4][:-2])
    assert (monitor.paging(), monitor.journal.record("s4").state) == (["s4"], "running")
    monitor.pipeline.forget()
    run_live(monitor, sessions[4][-2:] + sessions[5] + sessions[6])
    assert (monitor.raised(), alerts_in(monitor, 7)) == (1, {5: scanned(sessions)[4].alerts[0]})


def test_the_alert_has_the_same_step_however_often_the_failure_comes_after_it(monitor):
    sessions = [attempt(number, lambda number: denied(number)[:-1] * 2) for number in range(5)]
    for events in sessions[:4]:
        run_live(monitor, events)
    run_live(monitor, sessions[4][:6])
    assert monitor.paging() == ["s4"]
    run_live(monitor, sessions[4][6:])
    assert alerts_in(monitor, 5) == {5: scanned(sessions)[4].alerts[0]}


@pytest.fixture
def embedded(tmp_path):
    yield (monitor := Monitor(tmp_path / "journal.db"))
    monitor.journal.database.close()


def test_old_logs_page_no_one_but_the_next_live_restart_does(embedded):
    embedded.now = LONG_AGO + timedelta(days=1)
    for number in (6, 2, 4, 0, 5, 1, 3):
        embedded.ingest(attempt(number))
    embedded.pass_time(0)
    assert (list(alerts_in(embedded, 7)), embedded.paging()) == ([5], [])
    run_live(embedded, attempt(7, apart=20_000))
    assert embedded.paging() == ["s7"]
    assert "8 times" in alerts_in(embedded, 8)[8].why


def test_the_alert_resolves_when_the_session_cures_the_failure(embedded):
    for number in range(4):
        run_live(embedded, attempt(number))
    run_live(embedded, attempt(4, lambda n: denied(n) + call("./login.sh", "ok") + call("./publish.sh", "published")))
    assert (alerts_in(embedded, 5)[5].resolved_step, embedded.journal.record("s4").open_alerts) == (4, [])


def test_wrong_quiets_the_series_and_teaches_no_weight(embedded):
    for number in range(5):
        run_live(embedded, attempt(number))
    label = {"v": 1, "id": "label", "session": "s4", "type": "label", "target": "stuck", "label": False, "step": 2}
    embedded.ingest([INTAKE.admit(label, embedded.now)])
    for number in range(5, 21):
        embedded.now += timedelta(seconds=APART)
        embedded.ingest(attempt(number))
        embedded.pass_time(0)
    catch_up(embedded.journal)
    assert list(alerts_in(embedded, 21)) == [5]
    assert embedded.journal.calibrations.status().targets["stuck"].received == 0


def test_the_check_reads_a_job_through_its_index(embedded):
    statements = []
    with embedded.journal.database.transaction() as connection:
        engine = connection.engine
    sql_event.listen(engine, "before_cursor_execute", lambda *told: statements.append(told[2:4]))
    run_live(embedded, attempt(0))
    [(query, values)] = [(query, values) for query, values in statements if "FROM attempts" in query]
    with engine.connect() as connection:
        [plan] = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query}", values).all()
    assert "USING INDEX attempts_by_job (job=?)" in plan.detail


def test_under_enforce_the_agent_is_told_and_no_output_is_quoted(tmp_path):
    monitor = Monitor(tmp_path / "journal.db", control="enforce")
    for number in range(5):
        run_live(monitor, attempt(number, obeys=["nudge", "deny", "stop"])[:-1])
    [nudge] = [signal for signal in monitor.journal.record("s4").signals if signal.action == "nudge"]
    assert "Earlier sessions were given this same job" in nudge.text
    assert "token" not in nudge.text
    monitor.journal.database.close()
