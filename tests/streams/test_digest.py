"""The brief as the scheduled digest: when it is made, what it covers, and how it is sent."""

from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import pytest

from stallwatch.batch.jobs import DAY, HOUR, digest
from stallwatch.batch.jobs.digest import ATTEMPTS, next_time
from stallwatch.streams.notify.reports import ReportSender
from stallwatch.streams.store.activity import active_sessions
from stallwatch.streams.store.retention import erase
from tests.streams.test_jobs import embedded, store  # noqa: F401
from tests.support.briefs import Worker, lacking_yaml
from tests.support.engine import INTAKE
from tests.support.receiver import Receiver, http

EIGHT = time(8, tzinfo=UTC)


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server.up()


def tell(journal, *agents):
    assert journal.pipeline.ingest([event for agent in agents for event in agent.events]) == []


def run_when_due(journal, sender):
    journal.now = max(journal.now, journal.jobs.states()["digest"].due) if journal.jobs.states() else journal.now
    return journal.run("digest", sender, is_on_demand=False, digest_at=EIGHT)


def test_it_is_sent_once_each_morning_and_not_on_a_day_without_work(store, receiver):  # noqa: F811
    sender = ReportSender([receiver.url], "http://console")
    midnight = store.now
    tell(store, lacking_yaml("a"), lacking_yaml("found late", days_ago=40), Worker("c").ends("Shall I go on?"))
    first = run_when_due(store, sender)
    assert (len(first.reports), first.due, first.more) == (1, midnight + 8 * HOUR, False)
    [report] = run_when_due(store, sender).reports
    assert receiver.arrivals == []  # it is stored first
    assert run_when_due(store, sender).due == midnight + DAY + 8 * HOUR
    [body] = [arrival.body for arrival in receiver.arrivals]
    assert (body["event"], body["id"]) == ("digest", report.id)
    assert f"http://console/reports/{report.id}" in str(body)
    for words in ("1 older", "Shall I go on?", "No module named 'yaml' (2 sessions)", "pip install pyyaml", "$0.20"):
        assert words in body["text"]
    assert run_when_due(store, sender).reports == []
    assert len(receiver.arrivals) == 1


def test_only_the_destination_that_failed_is_tried_again_and_not_for_ever(embedded, receiver):  # noqa: F811
    receiver.answer = lambda arrival: http(503 if arrival.path == "/down" else 200)
    sender = ReportSender([f"{receiver.url}/down", f"{receiver.url}/up"], "")
    tell(embedded, lacking_yaml("a"))
    embedded.run("digest", sender, digest_at=EIGHT)
    faults = [run_when_due(embedded, sender).fault for _ in range(ATTEMPTS + 1)]
    assert faults == ["Cannot send it by webhook: it answered 503."] * ATTEMPTS + [None]
    assert [arrival.path for arrival in receiver.arrivals] == ["/down", "/up"] + ["/down"] * (ATTEMPTS - 1)


def test_it_goes_unsent_with_any_session_that_it_draws_on(embedded, receiver):  # noqa: F811
    sender = ReportSender([receiver.url], "")
    tell(embedded, lacking_yaml("the <oldest>", days_ago=5))
    embedded.run("digest")
    tell(embedded, *(lacking_yaml(f"s{number}", days_ago=-0.01 * number) for number in range(1, 6)))
    embedded.now += HOUR
    assert embedded.run("digest", sender).reports[0].summary["sessions"] == 5
    erase(embedded.journal.database, "the <oldest>")
    embedded.run("digest", sender)
    assert (embedded.reports("digest"), receiver.arrivals) == ([], [])


@pytest.mark.parametrize("has_times", [True, False])
def test_a_label_or_an_outcome_does_not_make_an_old_session_new(embedded, has_times):  # noqa: F811
    old = lacking_yaml("old")
    if not has_times:
        old.events = [event.model_copy(update={"time": None, "seen": event.time}) for event in old.events]
    tell(embedded, old)
    assert embedded.run("digest").reports[0].summary["sessions"] == 1
    embedded.now += 3 * DAY
    then = datetime.fromtimestamp(embedded.now - HOUR, UTC)
    wrong = {"type": "label", "target": "stuck", "label": False}
    for number, late in enumerate([wrong, wrong | {"label": True}, {"type": "outcome", "outcome": "pass"}]):
        event = INTAKE.admit({"v": 1, "id": f"late{number}", "session": "old", **late}, then)
        assert embedded.pipeline.ingest([event]) == []
    tell(embedded, lacking_yaml("new", days_ago=-2.5))
    [report] = embedded.run("digest").reports
    assert (report.summary["sessions"], "cost $0.30." in report.summary["text"]) == (1, True)


@pytest.mark.parametrize("deleted", [["gone"], ["gone", "kept"]])
def test_a_session_that_is_deleted_while_it_is_read_is_left_out(store, monkeypatch, deleted):  # noqa: F811
    def listed_and_deleted(*arguments):
        listed = active_sessions(*arguments)
        for session in deleted:
            erase(store.journal.database, session)
        return listed

    tell(store, lacking_yaml("gone", asks="A secret plan."), lacking_yaml("kept"))
    monkeypatch.setattr(digest, "active_sessions", listed_and_deleted)
    reports = store.run("digest").reports
    assert [report.summary["sessions"] for report in reports] == [1] * (2 - len(deleted))
    assert store.tables_naming("A secret plan") == set()


def test_it_is_not_stored_if_a_session_is_deleted_after_it_was_written(store, monkeypatch):  # noqa: F811
    def deleted_first(lease, result, finish=store.jobs.finish):
        erase(store.journal.database, "gone")
        return finish(lease, result)

    tell(store, lacking_yaml("gone", asks="A secret plan."), lacking_yaml("kept"))
    monkeypatch.setattr(store.jobs, "finish", deleted_first)
    assert "A secret plan" in store.run("digest").reports[0].html
    assert store.tables_naming("A secret plan") == set()


def test_the_hour_stays_when_the_clocks_change():
    berlin = ZoneInfo("Europe/Berlin")
    saturday = datetime(2026, 3, 28, 8, 0, 5, tzinfo=berlin).timestamp()
    assert next_time(time(8, tzinfo=berlin), saturday, 1) == datetime(2026, 3, 29, 8, tzinfo=berlin).timestamp()
    assert next_time(time(9, tzinfo=berlin), saturday, 7) == datetime(2026, 4, 3, 9, tzinfo=berlin).timestamp()
