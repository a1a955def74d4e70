"""What /metrics shows."""

import logging
from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.metrics import disable_created_metrics
from prometheus_client.registry import Collector

from stallwatch.monitor.detectors.config import Team
from stallwatch.monitor.record import AlertKind
from stallwatch.monitor.teams import Binding, is_within
from stallwatch.streams.faults import INTERNAL_ERRORS
from stallwatch.streams.metrics.calibration import CalibrationCollector
from stallwatch.streams.metrics.fleet import FleetCollector
from stallwatch.streams.metrics.jobs import JobCollector
from stallwatch.streams.metrics.signals import SignalCollector
from stallwatch.streams.metrics.withholding import WithoutText
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.errors import SqlError, Unavailable
from stallwatch.streams.store.journal import Journal

log = logging.getLogger(__name__)

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800)


class Readable(NamedTuple):
    """What a scrape may see."""

    has_text: bool
    binding: Binding = ()


class Metrics:
    """The metrics of one process: its own counters, and what it reads from the journal at each scrape."""

    def __init__(self, journal: Journal, budgets: Mapping[str | None, Team] | None = None) -> None:
        """`budgets` are the daily ones, by team."""
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._journal = journal
        self._budgets = budgets or {}
        self._registry = CollectorRegistry()
        from_journal = [
            FleetCollector(journal, self._budgets),
            CalibrationCollector(journal.calibrations),
            JobCollector(journal.database),
        ]
        self._registry.register(_WhileTheJournalAnswers(journal.database, from_journal))
        self._registry.register(INTERNAL_ERRORS)
        self.control = SignalCollector()
        self._registry.register(self.control)
        ProcessCollector(namespace="stallwatch", registry=self._registry)
        self.accepted = self._counter("events_accepted", "Events that were acknowledged over HTTP.")
        self.stored = self._counter("events_stored", "New events in the journal, other than the monitor's own.")
        self.duplicates = self._counter("events_duplicate", "Events that the journal held already.")
        self.rejected = self._counter("events_rejected", "Lines of requests and tailed logs that were left out.")
        self.refused = self._counter("requests_refused", "Requests to the API that got an error.", "code")
        self.records = self._counter("records_consumed", "Kafka records that were stored or set aside.")
        self.dead_letters = self._counter("dead_letters", "Kafka records that went to the dead-letter topic.")
        self.expired = self._counter("records_expired", "Kafka records that were deleted before a worker read them.")
        self.unsignalled = self._counter("signal_checks_failed", "Agents' requests for signals that could not be met.")
        self.alerts = self._counter("alerts", "Alerts raised on live sessions.", "kind")
        self.detector_errors = self._counter("detector_errors", "Sessions on which a detector failed.", "detector")
        self.usd = self._counter("spend_usd", "What live sessions have cost.", "phase")
        self.tokens = self._counter("spend_tokens", "Tokens of all kinds that live sessions have used.", "phase")
        self.storing = self._histogram("store_duration", "How long a batch takes to be analysed and stored.")
        self.delay = self._histogram("queue_delay", "From a record's time in Kafka until it is stored.")
        self.lag = self._gauge("consumer_lag_records", "Records that the workers have yet to commit.", "partition")
        self._parts = self._gauge("part_up", "Whether this part of the process works, as /healthz has it.", "part")
        self._begin_at_zero()

    def _begin_at_zero(self) -> None:
        """increase() overlooks a series that begins at 1."""
        for kind in get_args(AlertKind):
            self.alerts.labels(kind)
        for phase in ("working", "stuck"):
            self.usd.labels(phase)
            self.tokens.labels(phase)
        for status in (400, 401, 403, 413, 429, 503):
            self.refused.labels(status)

    def text(self, parts: dict[str, bool] | None = None, with_text: bool = True, binding: Binding = ()) -> bytes:
        """`with_text` is whether labels may quote a log. The process's own counters belong to no binding."""
        for part, is_up in (parts or {}).items():
            self._parts.labels(part).set(is_up)
        shown: Collector = self._registry
        if binding:
            view = self._journal.within(binding)
            own = {name: team for name, team in self._budgets.items() if is_within(team.tags, binding)}
            shown = _WhileTheJournalAnswers(view.database, [FleetCollector(view, own)])
        return generate_latest(shown if with_text else WithoutText(shown))

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, namespace="stallwatch", registry=self._registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace="stallwatch", registry=self._registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(f"stallwatch_{name}_seconds", meaning, buckets=SECONDS, registry=self._registry)


class _WhileTheJournalAnswers(Collector):
    """A collector for all those that read the journal.

    It gives up at the first failure: a timeout for each would add up to more than a scrape may take.
    """

    def __init__(self, database: Database, collectors: list[Collector]) -> None:
        self._database = database
        self._collectors = collectors

    def collect(self) -> Iterator[Metric]:
        families: list[Metric] = []
        is_up = False
        try:
            families = [family for collector in self._collectors for family in collector.collect()]
            is_up = self._database.is_writable
        except Unavailable:
            pass  # the gauge tells of it
        except SqlError:
            log.exception("A scrape has met an error in stallwatch.")
        yield GaugeMetricFamily("stallwatch_journal_up", "Whether the journal can be read and written.", is_up)
        yield from families
