"""The jobs' health and results, from the journal: every role reports them, also while no scheduler runs."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallwatch.monitor.text import printable
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.jobs import JobState, JobStore

_HEALTH = {
    "failures": "Failed or crashed runs of the job since its last good one.",
    "overdue_seconds": "For how long the job has been due with nobody running it.",
    "last_success_timestamp_seconds": "When the job last ran well.",
    "duration_seconds": "How long its last good run took.",
}


class JobCollector(Collector):
    """A collector that reads the state of each job that is switched on."""

    def __init__(self, database: Database) -> None:
        self._jobs = JobStore(database)

    def collect(self) -> Iterator[Metric]:
        states = [state for state in self._jobs.states().values() if state.due is not None]
        # The label is not `job`, which Prometheus sets itself.
        runs = CounterMetricFamily("stallwatch_job_runs", "Good runs of the job.", labels=["name"])
        for state in states:
            runs.add_metric([state.name], state.runs)
        yield runs
        yield from _health(states, self._jobs.clock())
        yield from _results(states)


def _health(states: Sequence[JobState], now: float) -> Iterator[Metric]:
    families = {
        name: GaugeMetricFamily(f"stallwatch_job_{name}", meaning, labels=["name"]) for name, meaning in _HEALTH.items()
    }
    for state in states:
        values = {
            "failures": state.failures,
            "overdue_seconds": max(0, now - max(state.due or 0, state.held_until or 0)),
            "last_success_timestamp_seconds": state.succeeded,
            "duration_seconds": state.seconds,
        }
        for name, value in values.items():
            if value is not None:
                families[name].add_metric([state.name], value)
    yield from families.values()


def _results(states: Sequence[JobState]) -> Iterator[Metric]:
    families: dict[str, GaugeMetricFamily] = {}
    for state in states:
        for name, meaning, labels, value in state.gauges:
            if name not in families:
                families[name] = GaugeMetricFamily(f"stallwatch_{name}", meaning, labels=list(labels))
            families[name].add_metric([printable(label) for label in labels.values()], value)
    yield from families.values()
