"""Runs one job for the scheduler. If it fails, the cause is on standard output."""

import logging
import os
import signal
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

from stallwatch.batch.jobs import HOUR, MINUTE
from stallwatch.batch.jobs.context import Context, JobRequest
from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.jobs import LEASE, JobResult, JobStore, Lease
from stallwatch.streams.store.journal import Journal

LONGEST = 2 * HOUR  # besides the time for replays; a job that hangs must not keep its lease for good

log = logging.getLogger(__name__)


def main() -> None:
    order, scheduler = JobRequest.model_validate_json(sys.stdin.buffer.read()), os.getppid()
    journal, lease = Journal(Path(order.database) if order.is_file else order.database), order.lease
    board, replay = JobStore(journal.database), order.settings.replay
    give_up = time.monotonic() + LONGEST + (replay.max_minutes * MINUTE if replay else 0)
    threading.Thread(target=_hold, args=(board, lease, scheduler, give_up), daemon=True).start()
    context = Context(lease.job, journal, order.settings, time.time(), board.memory(lease.job))
    outcome: JobResult = import_module(f"{__package__}.{lease.job}").run(context)
    if not board.finish(lease, outcome):
        raise UserError("Another scheduler has taken it over.")
    for report in outcome.reports:
        print(f"{report.title} is report {report.id}.")
    if outcome.fault:
        raise UserError(outcome.fault)


def _hold(board: JobStore, lease: Lease, scheduler: int, give_up: float) -> None:
    """Renews the lease. Without it the job must stop, since another may begin."""
    held_until = time.monotonic() + LEASE
    while time.monotonic() < min(held_until, give_up) and os.getppid() == scheduler:
        try:
            asked = time.monotonic()
            if not board.renew(lease):
                break
            held_until = asked + LEASE * 3 / 4
        except Unavailable:
            pass  # the scheduler tells of it, and the lease holds for a while yet
        except Exception:
            log.exception("The job %s cannot renew its lease.", lease.job)
        time.sleep(LEASE / 10)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    for ending in (signal.SIGINT, signal.SIGTERM):  # as an exception, so that a replay's runners are ended too
        signal.signal(ending, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        print("It was stopped, lost its lease or ran out of time.")
        sys.exit(1)
    except UserError as error:
        print(error)
        sys.exit(1)
    except Exception as error:
        print(f"{type(error).__name__}; see the scheduler's log.")
        raise
