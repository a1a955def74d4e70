"""Tells the monitor's operator of telemetry that is rejected, since a sender's exporter may say nothing of it."""

import logging
from collections.abc import Iterable

log = logging.getLogger(__name__)


class UnreadTelemetry:
    """The conventions that have been named in the log. Each is named once."""

    def __init__(self) -> None:
        self._reported: set[str] = set()

    def report(self, faults: Iterable[str]) -> None:
        from stallwatch.monitor.sources.otlp.unread import CAUSES  # protobuf is slow to import

        for cause in sorted(CAUSES.intersection(faults) - self._reported):
            self._reported.add(cause)
            log.warning("%s", cause)
