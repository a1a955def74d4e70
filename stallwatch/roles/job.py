"""The process in which the scheduler runs one job. If that fails, the cause is on standard output."""

import signal
import sys

from stallwatch.batch.jobs.context import JobRequest
from stallwatch.batch.jobs.running import run_job
from stallwatch.dashboards.reports.scheduled import HtmlReporter
from stallwatch.monitor.errors import UserError
from stallwatch.streams.notify.reports import ReportSender


def run() -> None:
    for ending in (signal.SIGINT, signal.SIGTERM):  # as an exception, so that a replay's runners are ended too
        signal.signal(ending, signal.default_int_handler)
    try:
        request = JobRequest.model_validate_json(sys.stdin.buffer.read())
        sender = ReportSender(request.notify, request.console_url, request.notify_teams)
        run_job(
            request,
            HtmlReporter(request.console_url or None),
            sender if request.notify or request.notify_teams else None,
        )
    except KeyboardInterrupt:
        print("It was stopped, lost its lease or ran out of time.")
        sys.exit(1)
    except UserError as error:
        print(error)
        sys.exit(1)
    except Exception as error:
        print(f"{type(error).__name__}; see the scheduler's log.")
        raise


if __name__ == "__main__":
    run()
