"""A stored session is bisected by the scheduler, shown in the console and the brief, and deleted with its snapshots."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from stallwatch.client.snapshots.store import SnapshotStore
from stallwatch.streams.store.retention import forget
from tests.dashboards.console.conftest import Console
from tests.streams.test_jobs import Store
from tests.support.engine import read
from tests.support.sandbox import with_bubblewrap, write_files  # noqa: F401
from tests.support.working import CHECK, Worker, repository

SECRET = "ghp_" + "a1B2c3D4" * 4 + "e5F6"


@pytest.fixture
def stored(tmp_path):
    """It ended on a failing check. The step that broke that held a secret, and deleted a file that no log quotes."""
    shop = write_files(repository(tmp_path / "shop"), {"base.sh": "BASE=2 # ONLY-IN-THE-SNAPSHOT\n"})
    worker = Worker(write_files(shop, {"rate.sh": ". ./base.sh\nRATE=$BASE\n"}), tmp_path / "snapshots")
    worker.prompt().run(CHECK).run(f"TOKEN={SECRET} rm base.sh").write("a.md", "a\n").run(CHECK).done("It is fixed.")
    log = worker.save(tmp_path / "logs")
    console = Console(tmp_path / "journal.db")
    events, _ = read(log.read_bytes(), source=str(log), now=datetime.now(UTC))
    assert console.ingest(events) == []
    console.pass_time(3600)
    return console


def run(tmp_path, job, **settings):
    return Store(tmp_path / "journal.db").run(job, snapshots=tmp_path / "snapshots", **settings)


def test_each_tier_reaches_the_console_and_the_brief_and_no_file_reaches_the_journal(stored, inline, tmp_path):
    run(tmp_path, "drift")
    page = stored.words("/sessions/work-1")
    assert "passed at step 1. From step 4 on, it only failed." in page and "--bisect" in page
    assert "Evidence: `sh check.sh` passed at step 1." in inline("brief").stdout

    assert run(tmp_path, "bisection", bisect={"test": CHECK, "where": "harness=codex"}).notes == []
    [report] = run(tmp_path, "bisection", bisect=[{"test": CHECK}]).reports
    assert run(tmp_path, "bisection", bisect=[{"test": CHECK}]).notes == []

    assert "the check failed for good" in report.html and "the check failed for good" in stored.words(
        "/sessions/work-1"
    )
    [line] = inline.json("brief")["sessions"]
    assert (line["broke"], line["evidence"]["claim"]) == (2, "It is fixed.")
    assert "ONLY-IN-THE-SNAPSHOT" in inline.json("attribute", "work-1")["bisection"]["diff"]
    inline("backup", "copy.db")
    kept = b"".join(map(Path.read_bytes, [*tmp_path.glob("journal.db*"), tmp_path / "copy.db"]))
    assert b"ONLY-IN-THE-SNAPSHOT" not in kept and SECRET.encode() not in kept


def test_without_its_log_a_redacted_step_is_said_to_be_lost(stored, inline, tmp_path):
    (tmp_path / "logs/work-1.jsonl").unlink()
    result = inline.json("attribute", "work-1", "--bisect", "--test", CHECK, "--repeats", 1)
    assert (result["broke"], result["diverged"]) == (None, [2])
    assert "step 2 could not be restored (it held a secret" in result["verdict"]


@pytest.mark.parametrize("by", ["command", "retention"])
def test_snapshots_go_with_their_session(stored, inline, tmp_path, by):
    store = SnapshotStore(tmp_path / "snapshots")
    assert store.files("work-1")
    if by == "command":
        inline("delete", "work-1", "--yes")
    else:
        forget(stored.journal.database, stored.now.timestamp() + 1, store)
    assert not Path(store.path("work-1")).exists()
