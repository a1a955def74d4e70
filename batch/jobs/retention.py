"""Deletes the sessions that are older than `keep_days`."""

from stallwatch.batch.jobs import DAY
from stallwatch.batch.jobs.context import Context
from stallwatch.streams.store.jobs import Gauge, JobResult
from stallwatch.streams.store.retention import forget


def run(context: Context) -> JobResult:
    assert context.settings.keep_days
    deleted = forget(context.journal.database, before=context.now - context.settings.keep_days * DAY)
    return JobResult(
        gauges=[Gauge("retention_deleted_sessions", "Those that retention's last run deleted.", {}, deleted)]
    )
