import os
import signal
from itertools import chain
from pathlib import Path

import httpx
from sqlalchemy import update

from stallwatch.streams.store.jobs import JobStore
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.tables import jobs
from tests.support.habits import stories
from tests.support.product import NO_JOBS, eventually


def only(**periods):
    return NO_JOBS | {f"STALLWATCH_SCHEDULE__{job.upper()}": str(period) for job, period in periods.items()}


def jobs_of(role):
    tasks = Path(f"/proc/{role.process.pid}/task")
    return [int(pid) for pid in (tasks / str(role.process.pid) / "children").read_text().split()]


def test_watch_reports_by_itself_that_another_agent_runs_under_the_same_config(cli, start):
    watch = start("watch", **only(drift=1))
    watch.post(chain(*stories("careful", 15, config="prod")))
    eventually(lambda: 'stallwatch_drift{config="prod"} 0.0' in watch.get("/metrics").text, 120)
    watch.post(chain(*stories("hasty", 15, hour=15, config="prod")))
    eventually(lambda: watch.metric("stallwatch_drift") == 1, 120)
    assert watch.metric("stallwatch_drift_jsd") > watch.metric("stallwatch_drift_noise_floor") > 0
    [report] = watch.http.get("/v1/reports?kind=drift").json()["reports"]
    assert (report["title"], report["summary"]["first_session"]) == ("Drift in prod", "hasty-0")
    page = watch.http.get(f"/v1/reports/{report['id']}")
    assert "<svg" in page.text and "sandbox" in page.headers["Content-Security-Policy"]
    assert httpx.get(page.url).status_code == 401
    assert watch.http.get("/v1/reports/none").status_code == 404
    assert cli.ok("reports", report["id"], "--out", "-") == page.text + "\n"


def test_two_schedulers_run_a_job_once_though_its_process_is_killed(cli, start, postgres):
    database = postgres.new_database()
    watch, journal = start("watch", "--database", database, **only()), Journal(database)
    watch.post(chain(*stories("careful", 3)))
    first = start("scheduler", "--database", database, "--kafka", "unused:9092", **only(digest=3600))
    os.kill(eventually(lambda: jobs_of(first))[0], signal.SIGKILL)
    eventually(lambda: watch.metric("stallwatch_job_failures") == 1)
    second = start("scheduler", "--database", database, **only(digest=3600))
    with journal.database.transaction(writes=True) as connection:  # rather than wait for the retry
        connection.execute(update(jobs).where(jobs.c.runs == 0).values(due=1))
    eventually(lambda: second.metric("stallwatch_job_runs_total") == 1)
    assert (first.stop(), second.stop()) == (0, 0)
    assert [(job.runs, job.failures, job.holder) for job in JobStore(journal.database).states().values()] == [
        (1, 0, None)
    ]
    assert len(watch.http.get("/v1/reports").json()["reports"]) == 1
    journal.database.close()
