"""What /metrics shows."""

import time
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.metrics import disable_created_metrics
from prometheus_client.registry import Collector

from stallwatch.monitor.record import AlertKind
from stallwatch.monitor.text import excerpt, printable
from stallwatch.streams.calibration_metrics import CalibrationCollector
from stallwatch.streams.database import Unavailable
from stallwatch.streams.journal import Journal
from stallwatch.streams.signal_metrics import SignalCollector

MAX_ALERT_SERIES = 200
HOLD = 120  # seconds for which an alert stays visible however soon it resolves: two of Prometheus's default scrapes


class Metrics:
    def __init__(self, journal: Journal) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self._registry.register(_JournalCollector(journal))
        self._registry.register(CalibrationCollector(journal.calibrations))
        self.control = SignalCollector()
        self._registry.register(self.control)
        ProcessCollector(namespace="stallwatch", registry=self._registry)
        self.accepted = self._counter("events_accepted", "Events that were acknowledged over HTTP.")
        self.stored = self._counter("events_stored", "New events written to the journal.")
        self.duplicates = self._counter("events_duplicate", "Events that the journal held already.")
        self.rejected = self._counter("events_rejected", "Lines of requests and tailed logs that were left out.")
        self.dead_letters = self._counter("dead_letters", "Kafka records that went to the dead-letter topic.")
        self.alerts = self._counter("alerts", "Alerts raised on live sessions.", "kind")
        self.detector_errors = self._counter("detector_errors", "Sessions on which a detector failed.", "detector")
        for kind in get_args(AlertKind):
            self.alerts.labels(kind)  # increase() overlooks a series that begins at 1

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, namespace="stallwatch", registry=self._registry)


class _JournalCollector(Collector):
    """Asks the journal at each scrape, so an alert outlives a crash or rebalance and no stale series is left."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def collect(self) -> Iterator[Metric]:
        try:
            pages, up = self._journal.pages(time.time() - HOLD, MAX_ALERT_SERIES), True
        except Unavailable:
            pages, up = [], False
        yield GaugeMetricFamily("stallwatch_journal_up", "Whether the journal answers.", up)
        labels = ["session", "alert", "kind", "step", "why", "harness", "project"]
        alerts = GaugeMetricFamily("stallwatch_session_alert", "1 for each alert of a live session.", labels=labels)
        for page in pages:
            alert, summary = page.alert, page.summary
            about = [excerpt(fact or "", 60) for fact in (summary.harness, summary.tags.get("project"))]
            alerts.add_metric([printable(summary.session), alert.id, alert.kind, str(alert.step), alert.why, *about], 1)
        yield alerts
