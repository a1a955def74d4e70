"""Deletes the sessions that are older than `keep_days`."""

from stallwatch.batch.jobs import DAY
from stallwatch.batch.jobs.context import Context
from stallwatch.client.snapshots.store import SnapshotStore
from stallwatch.streams.store.jobs import Gauge, JobResult
from stallwatch.streams.store.retention import forget


def run(context: Context) -> JobResult:
    assert context.settings.keep_days
    snapshots = SnapshotStore(context.snapshots) if context.snapshots else None
    deleted = forget(context.journal.database, context.now - context.settings.keep_days * DAY, snapshots)
    return JobResult(
        gauges=[Gauge("retention_deleted_sessions", "Those that retention's last run deleted.", {}, deleted)]
    )
