"""Counts stallwatch's own errors, wherever they are logged."""

import logging
import math
import threading

from prometheus_client import Counter

from stallwatch.monitor.recent import Recent

REPEAT_AFTER = 60  # seconds

# One for the process, as its log is.
INTERNAL_ERRORS = Counter(
    "stallwatch_internal_errors", "Errors that are neither an outage nor bad input.", registry=None
)


class FaultFilter(logging.Filter):
    """A filter that counts each record with a traceback, and lets the same one into the log once a minute.

    It also sees what asyncio and uvicorn log, so a task or a request that fails unexpectedly is counted too.
    """

    def __init__(self) -> None:
        super().__init__()
        self._logged: Recent[tuple[str, str], float] = Recent(limit=1000)
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.exc_info:
            return True
        INTERNAL_ERRORS.inc()
        fault = (record.getMessage(), repr(record.exc_info[1]))
        with self._lock:
            if record.created < self._logged.get(fault, -math.inf) + REPEAT_AFTER:
                return False
            self._logged.swap(fault, record.created)
        return True
