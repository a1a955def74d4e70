"""The scheduler's reports count the runs without a log too."""

from datetime import timedelta

from stallwatch.monitor.run_tags import NO_LOG
from tests.streams.test_jobs import Store
from tests.support.habits import START, stories, story


def test_the_drift_report_and_the_digest_count_runs_without_a_log(tmp_path):
    store = Store(tmp_path / "journal.db")
    facts = {"config": "prod", "tags": {NO_LOG: "harbor"}}
    store.add(stories("careful", 15, config="prod", passes=15) + stories("hasty", 8, hour=15, config="prod", passes=8))
    store.add(
        [story(f"crash-{n}", "", START + timedelta(hours=30), "fail", task=f"task-{n}", **facts) for n in range(8, 15)]
    )
    (drift,) = store.run("drift").reports
    (digest,) = store.run("digest").reports
    store.journal.database.close()
    assert (drift.summary["verdict"], drift.summary["b"]["without_log"]) == ("regression", 7)
    assert "Regression: pass_rate went from 100.0% to 53.3%" in drift.summary["text"]
    assert "23 of the 30 with an outcome passed. 7 left no log." in digest.summary["text"]
