"""The fleet as the journal has it now, as metrics.

They are read at each scrape, so every process reports the same, and a crash or rebalance leaves no stale series.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import product
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallwatch.monitor.detectors.config import Budget
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.merge.spend import spent_in
from stallwatch.monitor.record import AlertKind, ApiErrorCause, Band, State, Summary
from stallwatch.monitor.text import excerpt, printable
from stallwatch.streams.store.journal import Journal, Page

HOLD = 120  # seconds for which an alert stays visible however soon it resolves: two of Prometheus's default scrapes
RECENT = 3600  # seconds from its start for which an ended session still counts in the rates of defects
DIED_WITHIN = 900  # seconds for which a session that has died of an API error counts
MAX_SESSIONS = 5000  # each is parsed at each scrape, which must end well within Prometheus's 10 seconds
MAX_ALERTS_OF_A_KIND = 100  # so that a flood of one kind hides no other
MAX_CONFIGS = 20
MAX_LABEL = 120  # characters of a config
MAX_FACT = 60  # of a pattern, a harness or a project
MAX_WHY = 600
OTHER = "(other)"
UNNAMED = "(none)"

_KINDS = get_args(AlertKind)
_BANDS = get_args(Band)
_LIVE_STATES = [state for state in get_args(State) if state != "ended"]

Labels = tuple[str, ...]


class FleetCollector(Collector):
    """A collector that reads the alerts that page, the recent sessions and today's spend."""

    def __init__(self, journal: Journal, budget: Budget, clock: Callable[[], float] = time.time) -> None:
        self._journal = journal
        self._budget = budget
        self._clock = clock

    def collect(self) -> Iterator[Metric]:
        now = self._clock()
        pages = self._journal.pages(now - HOLD, MAX_SESSIONS)
        # One with neither start nor step has no agent: it only carries the alert of the fleet's budget.
        recent = [
            summary for summary in self._journal.recent(now - RECENT, MAX_SESSIONS) if summary.started or summary.steps
        ]
        named = commonest(map(_config, recent), MAX_CONFIGS)

        def group(summary: Summary) -> str:
            config = _config(summary)
            return config if config in named else OTHER

        configs = [*sorted(named - {OTHER}), OTHER]
        yield _session_alerts(pages)
        alerting = {(page.summary.session, page.alert.kind): group(page.summary) for page in pages}
        yield _gauge(
            "alerting_sessions",
            "Sessions that have a paging alert of this kind.",
            ("config", "kind"),
            _count(((config, kind) for (_, kind), config in alerting.items()), configs, _KINDS),
        )
        died = self._journal.died_of_the_api(now - DIED_WITHIN, MAX_SESSIONS)
        causes = ((summary.blocked.cause,) for summary in died if summary.blocked and summary.blocked.cause)
        yield _gauge(
            "api_error_sessions",
            "Sessions whose turn has died of an API error in the last 15 minutes, and that have not gone on.",
            ("cause",),
            _count(causes, get_args(ApiErrorCause)),
        )
        grouped = [(group(summary), summary) for summary in recent]
        yield from _sessions(grouped, configs)
        yield from _scores(grouped)
        yield from self._today(f"{datetime.fromtimestamp(now, UTC):%Y-%m-%d}")

    def _today(self, day: str) -> Iterator[Metric]:
        tokens, usd = spent_in(self._journal.days(since=day).get(day, {}))
        yield GaugeMetricFamily("stallwatch_today_usd", "What the fleet has spent on this day, in UTC.", usd or 0)
        budgets = {"daily_usd": (usd, self._budget.daily_usd), "daily_tokens": (tokens, self._budget.daily_tokens)}
        used = {(name,): (spent or 0) / limit for name, (spent, limit) in budgets.items() if limit}
        yield _gauge("budget_used_ratio", "The share of a daily budget that is spent.", ("budget",), used.items())


def commonest(names: Iterable[str], limit: int) -> set[str]:
    """A tie for the last place gets nobody in. So names that are each used once make no new series, scrape by scrape.

    >>> sorted(commonest("aabc", 3)), commonest("aabc", 2)
    (['a', 'b', 'c'], {'a'})
    """
    ranked = Counter(names).most_common(limit + 1)
    left_out = ranked[limit][1] if len(ranked) > limit else 0
    return {name for name, count in ranked if count > left_out}


def _sessions(recent: Sequence[tuple[str, Summary]], configs: Sequence[str]) -> Iterator[Metric]:
    live = ((config, summary.state, _worst_band(summary)) for config, summary in recent if summary.state != "ended")
    yield _gauge(
        "sessions",
        "Sessions that have not ended, by the worst band of their defects and of being stuck.",
        ("config", "state", "band"),
        _count(live, configs, _LIVE_STATES, (*_BANDS, "unknown")),
    )
    bands = (
        (config, name, defect.band)
        for config, summary in recent
        for name, defect in summary.defects.items()
        if defect.observable
    )
    yield _gauge(
        "defect_sessions",
        "Recent sessions in which the defect is observable, by its band.",
        ("config", "defect", "band"),
        _count(bands, configs, list(DEFECTS), _BANDS),
    )


def _scores(recent: Sequence[tuple[str, Summary]]) -> Iterator[Metric]:
    scores: dict[Labels, list[float]] = {}
    for config, summary in recent:
        for name, score in (summary.dimensions | summary.control | {"pb": summary.pb}).items():
            if score is not None:
                scores.setdefault((config, name), []).append(score)
    counts = ((key, len(some)) for key, some in scores.items())
    yield _gauge("scored_sessions", "Recent sessions that have this score.", ("config", "score"), counts)
    sums = ((key, sum(some)) for key, some in scores.items())
    yield _gauge("score_points", "The sum of this score over recent sessions.", ("config", "score"), sums)


def _session_alerts(pages: Sequence[Page]) -> Metric:
    series = []
    for kind in _KINDS:
        of_kind = [page for page in pages if page.alert.kind == kind]
        series += [(_labels(page), 1) for page in of_kind[:MAX_ALERTS_OF_A_KIND]]
    names = ("session", "alert", "kind", "step", "why", "config", "pattern", "harness", "project")
    return _gauge("session_alert", "1 for each alert of a live session.", names, series)


def _labels(page: Page) -> Labels:
    alert = page.alert
    summary = page.summary
    facts = (excerpt(fact or "", MAX_FACT) for fact in (alert.pattern, summary.harness, summary.tags.get("project")))
    why = excerpt(alert.why, MAX_WHY)
    return printable(summary.session), alert.id, alert.kind, str(alert.step), why, _config(summary), *facts


def _config(summary: Summary) -> str:
    return excerpt(summary.config or "", MAX_LABEL) or UNNAMED


def _worst_band(summary: Summary) -> str:
    known = {defect.band for defect in (summary.stuck, *summary.defects.values()) if defect.observable}
    return max(known, key=_BANDS.index, default="unknown")


def _count(seen: Iterable[Labels], *axes: Sequence[str]) -> Iterator[tuple[Labels, float]]:
    """Counts each combination of labels, also those never seen: a missing series would mean that nothing is known."""
    counts: Mapping[Labels, int] = Counter(seen)
    return ((labels, counts[labels]) for labels in product(*axes))


def _gauge(name: str, meaning: str, labels: Labels, values: Iterable[tuple[Labels, float]]) -> Metric:
    family = GaugeMetricFamily(f"stallwatch_{name}", meaning, labels=labels)
    for key, value in values:
        family.add_metric(key, value)
    return family
