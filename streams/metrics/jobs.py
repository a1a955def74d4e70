"""The jobs' health and results, from the journal: every role reports them, also while no scheduler runs."""

import json
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallwatch.monitor.text import printable
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.jobs import JobStore

_HEALTH = {
    "failures": "Failed or crashed runs of the job since its last good one.",
    "overdue_seconds": "For how long the job has been due with nobody running it.",
    "last_success_timestamp_seconds": "When the job last ran well.",
    "duration_seconds": "How long its last good run took.",
}


class JobCollector(Collector):
    def __init__(self, database: Database) -> None:
        self._board = JobStore(database)

    def collect(self) -> Iterator[Metric]:
        states = [state for state in self._board.states().values() if state.due is not None]
        # The label is not `job`, which Prometheus sets itself.
        runs = CounterMetricFamily("stallwatch_job_runs", "Good runs of the job.", labels=["name"])
        health = [GaugeMetricFamily(f"stallwatch_job_{name}", _HEALTH[name], labels=["name"]) for name in _HEALTH]
        results: dict[str, GaugeMetricFamily] = {}
        for state in states:
            runs.add_metric([state.name], state.runs)
            overdue = max(0, self._board.clock() - max(state.due, state.held_until or 0))
            for family, value in zip(health, (state.failures, overdue, state.succeeded, state.seconds), strict=True):
                if value is not None:
                    family.add_metric([state.name], value)
            for name, meaning, labels, value in json.loads(state.gauges):
                family = results.setdefault(name, GaugeMetricFamily(f"stallwatch_{name}", meaning, labels=list(labels)))
                family.add_metric([printable(label) for label in labels.values()], value)
        yield from (runs, *health, *results.values())
