"""Signals and notifications, as metrics and in the log."""

import logging
from collections.abc import Iterable, Iterator
from itertools import product
from typing import get_args

from prometheus_client import Counter
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from stallwatch.monitor.events import SignalAction
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import SignalState, SignalStatus

log = logging.getLogger(__name__)


class SignalCollector(Collector):
    """The counters of what this process has stored or sent. Their sum over all workers is the fleet's."""

    def __init__(self) -> None:
        meaning = "Signals that have reached a state."
        self._signals = Counter("stallwatch_signals", meaning, ["action", "state"], registry=None)
        meaning = "Attempts to notify: sent, retried (it failed, and is tried again) or failed (given up)."
        self.notifications = Counter("stallwatch_notifications", meaning, ["result"], registry=None)
        self._counted: Recent[tuple[str, str], str] = Recent(10_000)
        for labels in product(get_args(SignalAction), get_args(SignalState)):
            self._signals.labels(*labels)  # increase() overlooks a series that begins at 1
        for result in ("sent", "retried", "failed"):
            self.notifications.labels(result)

    def count(self, session: str, changes: Iterable[SignalStatus]) -> None:
        for signal in changes:
            state_before = self._counted.swap((session, signal.id), signal.state)
            if state_before == signal.state:  # it has merely closed
                continue
            self._signals.labels(signal.action, signal.state).inc()
            if signal.action != "notify" and signal.state != "pending":
                state = "not sent, only recorded" if signal.state == "observed" else signal.state.replace("_", " ")
                log.info("Session %s: %s %s.", session, signal.action, state)

    def collect(self) -> Iterator[Metric]:
        yield from self._signals.collect()
        yield from self.notifications.collect()
