"""Queries about more sessions than older SQLite has parameters. tests/system/test_old_sqlite.py runs this on one."""

from stallwatch.streams.store.retention import erase
from stallwatch.streams.store.review_queue import review_queue
from tests.support.engine import INTAKE
from tests.support.monitor import Monitor

AWKWARD = ["it's", "?", ":name", "%(name)s", "back\\", "'); --", "__[POSTCOMPILE_ids]", "é\n"]


def test_a_family_of_a_thousand_is_stored_listed_and_deleted(tmp_path):
    monitor = Monitor(tmp_path / "journal.db")
    ids = ["root", *(f"root:{name}" for name in (*AWKWARD, *range(1000)))]
    common = {"v": 1, "id": "1", "root": "root", "type": "message", "role": "user", "text": "Go."}
    events = [
        INTAKE.admit(common | {"session": id, "parent": None if id == "root" else "root"}, monitor.now) for id in ids
    ]
    assert monitor.ingest(events) == []
    assert len(monitor.journal.summaries(2000)[0]) == len(ids)
    assert review_queue(monitor.journal, 10) == []
    assert erase(monitor.journal.database, "root") == sorted(event.session for event in events)
    assert monitor.journal.summaries(1)[0] == []
