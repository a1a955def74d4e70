"""Runs one job in this process, for as long as it holds the job's lease."""

import logging
import os
import signal
import threading
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from stallwatch.batch.jobs import HOUR, MINUTE
from stallwatch.batch.jobs.context import Context, JobRequest
from stallwatch.batch.jobs.reporter import Reporter, Sender
from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.jobs import LEASE, JobResult, JobStore, Lease
from stallwatch.streams.store.journal import Journal

LONGEST = 2 * HOUR  # besides the time for a bisection and replays; a job that hangs must not keep its lease for good
RENEW_EVERY = LEASE / 10
RENEWAL_HOLDS_FOR = LEASE * 3 / 4  # so that the job stops before another scheduler may start it

log = logging.getLogger(__name__)


def run_job(request: JobRequest, reporter: Reporter, sender: Sender | None) -> None:
    """Stores the job's results. It raises UserError if the job fails, and gets SIGTERM if it loses its lease."""
    scheduler_pid = os.getppid()
    lease = request.lease
    journal = Journal(Path(request.database) if request.is_file else request.database)
    store = JobStore(journal.database)
    deadline = time.monotonic() + LONGEST
    deadline += max((rule.max_minutes for rule in request.settings.bisecting()), default=0) * MINUTE
    if request.settings.replay:
        deadline += request.settings.replay.max_minutes * MINUTE
    threading.Thread(target=_keep_lease, args=(store, lease, scheduler_pid, deadline), daemon=True).start()

    memory = store.memory(lease.job)
    context = Context(
        lease.job, journal, request.settings, time.time(), memory, reporter, sender, lease.is_on_demand, request.teams
    )
    context = replace(context, snapshots=request.snapshots, redaction_key=request.redaction_key)
    result: JobResult = import_module(f"{__package__}.{lease.job}").run(context)
    if not store.finish(lease, result):
        raise UserError("Another scheduler has taken it over.")
    for report in result.reports:
        print(f"{report.title} is report {report.id}.")
    if result.fault:
        raise UserError(result.fault)


def _keep_lease(store: JobStore, lease: Lease, scheduler_pid: int, deadline: float) -> None:
    """Renews the lease. Without it the job must stop, since another may begin."""
    held_until = time.monotonic() + LEASE
    while time.monotonic() < min(held_until, deadline) and os.getppid() == scheduler_pid:
        try:
            asked = time.monotonic()
            if not store.renew(lease):
                break
            held_until = asked + RENEWAL_HOLDS_FOR
        except Unavailable:
            pass  # the scheduler tells of it, and the lease holds for a while yet
        except Exception:
            log.exception("The job %s cannot renew its lease.", lease.job)
        time.sleep(RENEW_EVERY)
    os.kill(os.getpid(), signal.SIGTERM)
