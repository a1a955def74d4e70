"""Leases, the jobs and retention, on both databases."""

import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
from sqlalchemy import select

from stallwatch.batch.jobs import DAY, JobSettings, drift
from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.stored import stored_runs, stored_trace
from stallwatch.dashboards.reports.scheduled import HtmlReporter
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Call
from stallwatch.streams.learning import catch_up
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store import tables
from stallwatch.streams.store.jobs import LEASE, JobResult, JobStore
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.notes import Note
from stallwatch.streams.store.reports import Draft, list_reports
from stallwatch.streams.store.retention import forget
from stallwatch.streams.store.writer import Writer
from tests.support import runner
from tests.support.engine import IDLE, NOW
from tests.support.habits import admitted, runs_of, stories, story


class Store:
    def __init__(self, location):
        self.now = NOW.timestamp()
        self.journal = Journal(location)
        self.jobs, self.metrics = JobStore(self.journal.database, lambda: self.now), Metrics(self.journal)
        self.pipeline = Pipeline(self.journal, self.metrics, IDLE, EngineConfig(), lambda: self.now)

    def add(self, sessions):
        assert self.pipeline.ingest(admitted(sessions)) == []

    def run(self, job, sender=None, is_on_demand=True, teams=None, snapshots=None, **settings):
        self.jobs.enrol({job: 60})
        lease = self.jobs.claim(job, 60, "mark", early=True)
        memory = self.jobs.memory(job)
        context = Context(
            job,
            self.journal,
            JobSettings(**settings),
            self.now,
            memory,
            HtmlReporter(),
            sender,
            is_on_demand,
            teams or {},
            snapshots,
            "test key",
        )
        outcome = import_module(f"stallwatch.batch.jobs.{job}").run(context)
        assert self.jobs.finish(lease, outcome)
        return outcome

    def reports(self, kind=None):
        return list_reports(self.journal.database, kind)

    def shows(self, line):
        return f"\nstallwatch_{line}\n" in self.metrics.text().decode()

    def tables_naming(self, text):
        with self.journal.database.transaction() as connection:
            return {n for n, t in tables.metadata.tables.items() if text in str(connection.execute(select(t)).all())}


@pytest.fixture
def store(location):
    yield (store := Store(location))
    store.journal.database.close()


@pytest.fixture
def embedded(tmp_path):
    yield (store := Store(tmp_path / "journal.db"))
    store.journal.database.close()


def reporting(key):
    return JobResult({"by": key}, reports=[Draft("digest", key, key, {"text": key}, "<p>")])


def test_of_many_schedulers_one_gets_a_due_job_and_none_until_it_is_due_again(store):
    store.jobs.enrol({"digest": 100})
    with ThreadPoolExecutor(8) as pool:
        [lease] = filter(None, pool.map(lambda _: store.jobs.claim("digest", 100, "m"), range(8)))
    assert store.jobs.finish(lease, JobResult())
    store.jobs.enrol({"digest": 100})
    store.now += 99
    assert store.jobs.claim("digest", 100, "m") is None
    store.now += 1
    assert store.jobs.claim("digest", 100, "m")


def test_a_crashed_job_is_taken_over_and_what_its_first_holder_does_later_counts_for_nothing(store):
    store.jobs.enrol({"digest": 1000})
    first = store.jobs.claim("digest", 1000, "m")
    store.now += LEASE - 1
    assert store.jobs.renew(first)
    store.now += LEASE - 1
    assert store.jobs.claim("digest", 1000, "m") is None
    store.now += 2
    second = store.jobs.claim("digest", 1000, "m")
    assert store.shows('job_failures{name="digest"} 1.0')
    assert not store.jobs.renew(first) and not store.jobs.finish(first, reporting("first"))
    assert store.jobs.finish(second, reporting("second"))
    assert [report.title for report in store.reports()] == [store.jobs.memory("digest")["by"]] == ["second"]
    assert store.shows('job_failures{name="digest"} 0.0')


def test_a_failing_job_is_tried_again_later_and_later(embedded):
    embedded.jobs.enrol({"digest": 100})
    for wait in (30, 60, 100):
        assert embedded.jobs.fail(embedded.jobs.claim("digest", 100, "m"), "No disk.")
        assert embedded.jobs.states()["digest"].due == (embedded.now + wait)
        embedded.now += wait


def test_a_change_is_one_report_however_often_it_is_looked_at(embedded):
    embedded.add(stories("careful", 15, config="prod") + stories("hasty", 3, name="rare"))
    embedded.run("drift")
    assert embedded.shows('drift{config="prod"} 0.0') and b'drift{config="hasty"}' not in embedded.metrics.text()
    hasty = stories("hasty", drift.SETTLED + 10, hour=15, config="prod")
    for some in (hasty[:10], hasty[10:-10], hasty[-10:]):
        embedded.add(some)
        embedded.run("drift")
        [report] = embedded.reports()
        assert report.summary["first_session"] == "hasty-0" and embedded.shows('drift{config="prod"} 1.0')
    assert f"differently for {drift.SETTLED} runs" in report.summary["text"]
    embedded.now += DAY
    assert embedded.run("drift").reports == [] and embedded.shows('drift{config="prod"} 0.0')


def test_a_stored_run_is_the_run_of_its_log_also_once_its_session_has_gone_on(store):
    whole = story("s", "read edit test read")
    for part in (whole[:8] + [whole[-1] | {"id": "pause", "time": whole[7]["time"]}], whole):
        store.add([part])
        store.now += 1
        assert [run.trace.atoms for run in stored_runs(store.journal, ["s"])] == [runs_of([part])[0].trace.atoms]
        assert len(store.run("drift").notes) == 1 and store.run("drift").notes == []
        assert [run.trace for run in stored_runs(store.journal, ["s"])] == [runs_of([part])[0].trace]


def test_a_session_that_cannot_be_traced_holds_up_no_other(embedded, monkeypatch, caplog):
    embedded.add(stories("careful", 12))
    monkeypatch.setattr(drift, "stored_trace", lambda j, id: 1 / 0 if id == "careful-3" else stored_trace(j, id))
    assert embedded.run("drift").gauges and "cannot process session careful-3" in caplog.text


def test_each_stuck_session_gets_a_post_mortem_which_a_label_corrects(embedded):
    embedded.add([story("fine", "read edit"), story("stuck", "loop " * 5)])
    assert [report.session for report in embedded.run("post_mortems").reports] == ["stuck"]
    assert embedded.run("post_mortems").reports == []
    embedded.add([[{"v": 1, "id": "no", "session": "stuck", "type": "label", "target": "stuck", "label": False}]])
    embedded.run("post_mortems")
    assert [report.summary["text"] for report in embedded.reports()] == ["Its alerts were marked as wrong."]


def test_digests_do_not_overlap_and_fingerprints_need_two_configs(embedded):
    for style, fitted in (("careful", 0), ("hasty", 1)):
        embedded.add(stories(style, 10))
        assert embedded.run("digest").reports[0].summary["sessions"] == 10
        assert len(embedded.run("fingerprints").gauges) == 2 * fitted == 2 * len(embedded.reports("fingerprints"))
    assert not embedded.run("digest").reports


def test_retention_leaves_nothing_of_an_old_family_but_its_lessons(store):
    store.add([story("ancient-0", "read", outcome="pass")])
    catch_up(store.journal)
    store.add([story("ancient-1", "loop " * 5, outcome="fail"), story("ancient-2", "read", parent="ancient-1")])
    store.add([story("kept-by-its-helper", "read"), story("labelled-since", "read")])
    for job in ("drift", "post_mortems", "digest"):
        store.run(job)
    assert store.tables_naming("ancient") >= {"verdicts", "risks", "alerts", "requests", "reports", "job_notes"}
    store.now += 2 * DAY
    store.add([story("helper", "read", parent="kept-by-its-helper"), story("labelled-since", "read", outcome="pass")])
    store.jobs.finish(store.jobs.claim("drift", 60, "m"), JobResult(notes=[Note("ancient-and-gone", 1)]))
    assert store.run("retention", keep_days=3).gauges[0].value == 0
    assert store.run("retention", keep_days=1).gauges[0].value == 3
    assert store.tables_naming("ancient") <= {"lessons"} <= store.tables_naming("failure")
    assert store.journal.ids("", 10) == ["helper", "kept-by-its-helper", "labelled-since"]


def test_retention_spares_a_session_that_is_still_open(embedded):
    embedded.add([story("open", "read", start=NOW)[:-1]])
    assert forget(embedded.journal.database, before=embedded.now + DAY) == 0


def test_an_event_is_not_lost_when_retention_takes_its_session_at_that_moment(postgres, monkeypatch):
    store, lock = Store(postgres.new_database()), Writer.lock
    store.add([story("s", "read")])

    def lock_too_late(writer, ids):
        monkeypatch.undo()
        assert forget(store.journal.database, before=store.now + 1) == 1
        return lock(writer, ids)

    monkeypatch.setattr(Writer, "lock", lock_too_late)
    call = Call(v=1, id="late", session="s", type="call", tool="Read", time=store.now + 2)
    assert store.pipeline.ingest([call]) == []
    assert store.journal.record("s").steps == 1
    store.journal.database.close()


def test_attribution_takes_the_most_promising_failure_and_keeps_to_its_daily_number(embedded, tmp_path):
    failures = [story(name, "read loop loop loop loop", outcome="fail", task=name) for name in ("hopeless", "solvable")]
    embedded.add([*failures, story("solved", "edit", outcome="pass", task="solvable"), story("unjudged", "read")])
    replay = {"runner": shlex.join([sys.executable, "-S", runner.__file__, str(tmp_path / "asked")]), "budget": 24}
    [report] = embedded.run("attribution", replay=replay).reports
    assert report.session == "solvable" and "From 24 replays" in report.html and "still stuck" in report.html
    assert embedded.run("attribution", replay=replay).notes == []
    assert len((tmp_path / "asked").read_text().splitlines()) == 24
    embedded.now += DAY
    assert embedded.run("attribution", replay=replay | {"runner": "false"}).fault.startswith("Session hopeless: ")
    assert embedded.run("attribution", replay=replay).notes == []
    assert embedded.shows('job_failures{name="attribution"} 2.0')
    assert embedded.tables_naming("solvable") >= {"replays", "attributions"}
    embedded.now += DAY
    embedded.run("retention", keep_days=1)
    assert embedded.tables_naming("solvable") == set()
