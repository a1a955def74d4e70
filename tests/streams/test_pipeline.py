"""The pipeline and its journal, on both databases."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from stallwatch.monitor.detectors.defects.duplicate_step import DuplicateStep
from stallwatch.monitor.detectors.protocol import Detector
from stallwatch.monitor.detectors.registry import DETECTORS
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.session import Session
from stallwatch.streams.store import tables
from stallwatch.streams.store.census.tallies import HOLD
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.writer import Writer
from tests.support.chaos import chaotic_family
from tests.support.engine import IDLE, INTAKE, events_in, records_of
from tests.support.transcript import LONG_AGO, Transcript, healthy, stuck

STUCK = events_in(stuck().bytes())
TWO_EPISODES = events_in(stuck("twice").user("Try again.").loop().work(6).bytes())


def test_the_migrations_make_the_tables_that_the_code_uses(monitor):
    with monitor.journal.database.transaction() as connection:
        # SQLAlchemy cannot describe the full-text index.
        others = {"include_name": lambda name, *_: not (name or "").startswith("passage_index")}
        context = MigrationContext.configure(connection, opts=others)
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, tables.metadata) == []


def test_a_newer_version_s_database_is_refused(monitor, open_monitor):
    with monitor.journal.database.transaction(writes=True) as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '99'"))
    with pytest.raises(UserError, match="newer stallwatch"):
        open_monitor()


def test_a_database_from_before_the_first_release_is_refused_with_a_remedy(monitor, open_monitor):
    with monitor.journal.database.transaction(writes=True) as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '7'"))
    with pytest.raises(UserError, match=r"before the first release\. Run stallwatch 0\.1\.0"):
        open_monitor()


@pytest.mark.parametrize("seed", range(3))
def test_any_batches_with_repeats_through_writers_that_take_turns_give_the_record_of_scan(open_monitor, seed):
    chance, monitors, done = random.Random(seed), [open_monitor(), open_monitor()], 0
    while done < len(TWO_EPISODES):
        start, done = chance.randint(max(0, done - 9), done), done + chance.randint(1, 6)
        assert chance.choice(monitors).ingest(TWO_EPISODES[start:done] * chance.randint(1, 2)) == []
        assert monitors[0].agrees_with_scan(TWO_EPISODES[:done])
    assert list(monitors[0].journal.events("twice")) == TWO_EPISODES
    assert sum(monitor.raised() for monitor in monitors) == 2


@pytest.mark.parametrize("seed", range(2))
def test_any_batches_give_every_detector_s_findings_once_also_across_a_family(open_monitor, seed):
    chance, monitors, done = random.Random(seed), [open_monitor(), open_monitor()], 0
    events = chaotic_family(seed, 300)
    while done < len(events):
        start, done = chance.randint(max(0, done - 9), done), done + chance.choice([1, 2, 7, 150])
        assert chance.choice(monitors).ingest(events[start:done]) == []
    assert monitors[0].agrees_with_scan(events)
    listed = {summary.session: summary.defects for summary in monitors[0].journal.summaries(10)[0]}
    assert listed == {record.session: record.defects for record in records_of(events, monitors[0].now)}
    assert listed["chaos"]["context_coupling"].evidence > 0


def test_a_detector_s_fault_is_counted_and_costs_no_event(monitor, monkeypatch):
    monkeypatch.setattr(DuplicateStep, "on_step", lambda *_: 1 / 0)
    assert (monitor.ingest(STUCK), monitor.raised()) == ([], 1)
    assert b'stallwatch_detector_errors_total{detector="duplicate_step"} 1.0' in monitor.metrics.text()


def test_writers_at_the_same_moment_store_each_event_once(open_monitor):
    monitors = [open_monitor() for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        refusals = pool.map(lambda monitor: [r for event in TWO_EPISODES for r in monitor.ingest([event])], monitors)
        assert list(refusals) == [[], [], []]
    assert list(monitors[0].journal.events("twice")) == TWO_EPISODES
    assert monitors[0].agrees_with_scan(TWO_EPISODES)
    assert sum(monitor.raised() for monitor in monitors) == 2


@pytest.mark.parametrize("method", ["timers", "notes_for_family"])
def test_a_fault_while_a_session_is_saved_is_counted_in_that_batch(monitor, monkeypatch, method):
    detector = next(kind for kind in DETECTORS if getattr(kind, method) is not getattr(Detector, method))
    monkeypatch.setattr(detector, method, lambda *_: 1 / 0)
    for batch in (STUCK[:3], STUCK[3:]):
        assert monitor.ingest(batch) == []
        [errors] = monitor.metrics.detector_errors.collect()
        assert [(sample.labels["detector"], sample.value) for sample in errors.samples] == [(detector.name, 1)]


def test_a_failed_commit_leaves_no_trace_in_memory(monitor, monkeypatch):
    def fail(*_):
        raise Unavailable("gone")

    monitor.ingest(STUCK[:9])
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(Writer, "save_sessions", fail)
        monitor.ingest(STUCK[9:])
    assert monitor.raised() == 0
    monitor.ingest(STUCK[9:])
    assert monitor.agrees_with_scan(STUCK)
    assert monitor.raised() == 1


def test_an_event_that_breaks_the_engine_is_refused_alone(monitor, monkeypatch):
    poison, apply = STUCK[3].model_copy(update={"id": "poison"}), Session.apply
    monkeypatch.setattr(Session, "apply", lambda self, event: 1 / 0 if event.id == "poison" else apply(self, event))
    [refusal] = monitor.ingest([*STUCK[:5], poison, *STUCK[5:]])
    assert (refusal.event, refusal.reason) == (poison, "stallwatch could not process it (ZeroDivisionError)")
    assert list(monitor.journal.events("stuck-1")) == STUCK
    assert monitor.agrees_with_scan(STUCK)


def test_a_session_ends_when_idle_even_under_a_new_process_and_reopens(monitor, open_monitor):
    monitor.ingest(STUCK[:9])
    successor = open_monitor()
    successor.pass_time(IDLE - 200)
    assert successor.journal.record("stuck-1").state == "running"
    successor.pass_time(200)
    assert successor.journal.record("stuck-1").state == "ended"
    assert list(successor.journal.events("stuck-1"))[-1].reason == "idle"
    successor.ingest([INTAKE.admit({"v": 1, "id": "x", "session": "stuck-1", "type": "wait"}, successor.now)])
    assert successor.journal.record("stuck-1").state == "waiting"


def test_an_alert_pages_until_its_session_ends(monitor):
    monitor.ingest(STUCK + events_in(healthy().bytes()))
    monitor.pass_time(IDLE / 2)
    assert monitor.paging() == ["stuck-1"]
    monitor.pass_time(IDLE / 2)
    assert monitor.paging() == []


def test_an_alert_that_resolves_at_once_stays_long_enough_to_be_scraped(monitor):
    monitor.ingest(events_in(stuck().user("Stop that.").bytes()))
    monitor.pass_time(HOLD - 1)
    assert monitor.paging() == ["stuck-1"]
    monitor.pass_time(2)
    assert monitor.paging() == []


def test_an_old_loop_is_recorded_and_pages_only_once_a_live_step_carries_it_on(monitor):
    monitor.pass_time(600)
    monitor.ingest(STUCK)
    assert (len(monitor.journal.record("stuck-1").alerts), monitor.paging()) == (1, [])
    live = [event.model_copy(update={"id": event.id + "'", "time": monitor.now}) for event in STUCK[-2:]]
    monitor.ingest(live)
    assert (len(monitor.journal.record("stuck-1").alerts), monitor.paging()) == (1, ["stuck-1"])


def test_the_list_pages_through_every_session_once(monitor):
    names = {f"s_{number}%é" for number in range(7)}
    monitor.ingest([event for name in names for event in events_in(healthy(name).bytes())])
    page, cursor = monitor.journal.summaries(3)
    while cursor:
        more, cursor = monitor.journal.summaries(3, cursor)
        page += more
    assert sorted(summary.session for summary in page) == sorted(names)


def kinds(monitor, session):
    return [(alert.kind, alert.step, alert.resolved_step) for alert in monitor.journal.record(session).alerts]


@pytest.mark.parametrize("command", ["make", "tail -f app.log"])
def test_a_call_that_hangs_is_silent_once_until_it_answers(open_monitor, command):
    monitor = open_monitor(silence=600)
    log = Transcript("s").user("Build.").call("a", "Bash", {"command": command, "timeout": 3_600_000})
    monitor.ingest(events_in(log.bytes()))
    monitor.pass_time(400)
    assert kinds(monitor, "s") == []
    for _ in range(2):
        monitor.pass_time(200)
        assert (kinds(monitor, "s"), monitor.paging()) == ([("silent", 1, None)], ["s"])
    assert monitor.journal.record("s").alerts[0].why.startswith(f"`{command}` has not answered for 10 minutes")
    monitor.ingest(events_in(log.result("a", "built").say("Done.").bytes()))
    assert kinds(monitor, "s") == [("silent", 1, 1)]


@pytest.mark.parametrize(
    "ending",
    [
        lambda log: log.say("Shall I go on?"),
        lambda log: log.call("a", "AskUserQuestion", {}),
        lambda log: log.call("a", "Edit", {"file_path": "a.py"}),
        lambda log: log.call("a", "Task", {"prompt": "Look."}),
        lambda log: log.call("a", "Bash", {"command": "sleep 1000"}),
        lambda log: log.call("a", "Bash", {"command": "npm run dev"}),
        lambda log: log.user("[Request interrupted by user]"),
        lambda log: log.user("<command-name>/mcp</command-name>").user("<local-command-stdout>ok"),
    ],
)
def test_waiting_for_a_person_a_sub_agent_or_a_sleep_is_not_silence(open_monitor, ending):
    monitor = open_monitor(silence=600, exempt={"commands": ["npm run dev"]})
    monitor.ingest(events_in(ending(Transcript("s").user("Build.").work(1)).bytes()))
    monitor.pass_time(900)
    assert "silent" not in monitor.journal.record("s").open_alerts


@pytest.mark.parametrize(("goes_on", "alerts"), [(True, []), (False, [("silent", 1, None)])])
def test_a_log_that_is_read_after_an_outage_is_silent_only_if_no_more_comes(open_monitor, goes_on, alerts):
    open_monitor(silence=600, now=LONG_AGO)
    log = Transcript("s").user("Build.").call("a", "Bash", {"command": "make"})
    monitor = open_monitor(silence=600, now=LONG_AGO + timedelta(seconds=800))
    monitor.ingest(events_in(log.bytes()))
    monitor.pass_time(2)
    if goes_on:
        monitor.ingest(events_in(log.user("[Request interrupted by user]").bytes()))
    monitor.pass_time(20)
    assert (kinds(monitor, "s"), monitor.paging()) == (alerts, ["s"] * len(alerts))


def test_an_old_log_that_breaks_off_is_not_silent(open_monitor):
    monitor = open_monitor(silence=600)
    monitor.pass_time(10 * IDLE)
    monitor.ingest(events_in(Transcript("s").call("a", "Bash", {"command": "make"}).bytes()))
    assert kinds(monitor, "s") == []


@pytest.mark.parametrize(("budget", "step"), [({"steps": 3}, 4), ({"tokens": 300}, 2), ({"minutes": 0.1}, 4)])
def test_a_budget_alerts_once_at_the_step_that_passes_it(open_monitor, budget, step):
    monitor = open_monitor(budget=budget)
    monitor.ingest(events_in(healthy().bytes()))
    monitor.pass_time(1)
    assert (kinds(monitor, "healthy-1"), monitor.paging()) == ([("budget", step, None)], ["healthy-1"])


def test_a_time_budget_runs_out_during_a_call_but_not_while_a_person_is_away(open_monitor):
    monitor = open_monitor(budget={"minutes": 10}, blocked_after=0)
    monitor.ingest(events_in(Transcript("s").call("a", "Bash", {}).bytes()) + events_in(healthy().bytes()))
    monitor.pass_time(600)
    assert (kinds(monitor, "s"), kinds(monitor, "healthy-1")) == ([("budget", 1, None)], [])


def test_sub_agents_count_towards_their_parent_s_budget_and_all_towards_the_day_s(open_monitor):
    monitors = [open_monitor(budget={"steps": 10, "daily_tokens": 1500}) for _ in range(2)]
    child = Transcript("healthy-1", agent="a1").user("Look.").user("Closely.").work(6)
    for monitor, log in zip(monitors, (healthy(), child), strict=True):
        assert monitor.paging() == []
        monitor.ingest(events_in(log.bytes()))
        monitor.pass_time(1)
    monitors[0].ingest(events_in(healthy("other").user("More.").user("Much more.").work(2).bytes()))
    monitors[0].pass_time(10)
    assert sorted(monitors[0].paging()) == ["fleet-2026-01-05", "healthy-1"]
    [alert] = monitors[0].journal.record("healthy-1").alerts
    assert alert.why == "With its 1 sub-agent, the session has used 12 steps, and the budget is 10 steps."


def test_while_timers_are_held_a_session_whose_events_come_late_is_not_silent(open_monitor):
    monitor, log = open_monitor(silence=600), Transcript("s").user("Build.").call("a", "Bash", {"command": "make"})
    monitor.pipeline.timers_from = monitor.now.timestamp() + 1000
    monitor.ingest(events_in(log.bytes()))
    monitor.pass_time(900)
    assert kinds(monitor, "s") == []
    monitor.pass_time(200)
    assert kinds(monitor, "s") == [("silent", 1, None)]


def test_an_event_that_the_database_can_never_take_is_refused_and_not_tried_for_ever(monitor):
    with monitor.journal.database.transaction(writes=True) as connection:
        connection.execute(text("CREATE UNIQUE INDEX one_step_each ON steps (session)"))
    refusals = monitor.ingest(STUCK)
    assert {refusal.reason for refusal in refusals} == {"stallwatch could not process it (IntegrityError)"}
    assert monitor.journal.record("stuck-1").steps == 1
