"""The fleet as the journal has it now, as metrics.

They are read at each scrape, so every process reports the same, and a crash or rebalance leaves no stale series.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import product
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallwatch.monitor.detectors.config import Team
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.merge.spend import NANO, spent_in
from stallwatch.monitor.record import AlertKind, ApiErrorCause, Band, State
from stallwatch.monitor.teams import TEAM
from stallwatch.monitor.text import excerpt, printable
from stallwatch.streams.store.census.reading import Page, Reading
from stallwatch.streams.store.census.tallies import POINT, config_of
from stallwatch.streams.store.journal import Journal

MAX_ALERTS_OF_A_KIND = 100  # for each team, so that a flood of one kind or team hides no other
MAX_CONFIGS = 20
MAX_TEAMS = 50
MAX_FACT = 60  # characters of a pattern, a harness or a project
MAX_WHY = 600
OTHER = "(other)"
NO_TEAM = ""  # to Prometheus, an empty label is none

_KINDS = get_args(AlertKind)
_BANDS = get_args(Band)
_LIVE_STATES = [state for state in get_args(State) if state != "ended"]

Labels = tuple[str, ...]
Values = Iterable[tuple[Labels, float]]


class FleetCollector(Collector):
    """A collector that reads the alerts that page, the figures of the recent sessions and today's spend."""

    def __init__(
        self, journal: Journal, budgets: Mapping[str | None, Team], clock: Callable[[], float] = time.time
    ) -> None:
        """`budgets` are the daily ones, by team. None is the whole fleet."""
        self._journal = journal
        self._budgets = budgets
        self._clock = clock

    def collect(self) -> Iterator[Metric]:
        now = self._clock()
        day = f"{datetime.fromtimestamp(now, UTC):%Y-%m-%d}"
        with self._journal.census(now) as reading:
            usd = {team: nano / NANO for (its_day, team), nano in reading.figure("nano_usd").items() if its_day == day}
            tokens = {team: amount for (its_day, team), amount in reading.figure("tokens").items() if its_day == day}
            names = _Names(reading, spenders=usd)
            yield _session_alerts(reading, names)
        yield from _counts(reading, names)
        yield from _scores(reading, names)
        today = round(sum(usd.values()), 9)
        yield GaugeMetricFamily("stallwatch_today_usd", "What the fleet has spent on this day, in UTC.", today)
        by_team = (((names.team(team),), amount) for team, amount in usd.items())
        yield _gauge("team_today_usd", "What each team has spent of that.", (TEAM,), by_team, zeros=[(NO_TEAM,)])
        # Should two teams have one tag, the budget that is nearer to its end counts.
        used = dict(sorted(self._budgets_used(day, tokens, usd))).items()
        yield _gauge("budget_used_ratio", "The share of a daily budget that is spent.", ("budget", TEAM), used)

    def _budgets_used(self, day: str, tokens: Mapping[str, float], usd: Mapping[str, float]) -> Values:
        for name, team in self._budgets.items():
            label = name or NO_TEAM
            spent: tuple[float | None, float | None]
            if not team.tags:
                spent = sum(tokens.values()), sum(usd.values())
            elif team.tags.keys() == {TEAM}:
                # Its alert is routed by this label, as those of its sessions are.
                label = team.tags[TEAM]
                spent = tokens.get(label), usd.get(label)
            else:
                spent = spent_in(self._journal.within(team.binding).days(since=day).get(day, {}))
            for budget, amount in zip(("daily_tokens", "daily_usd"), spent, strict=True):
                if limit := getattr(team.budget, budget):
                    yield (budget, label), (amount or 0) / limit


class _Names:
    """The values that the labels `config` and `team` may have in counts. Agents choose them, so they are bounded."""

    def __init__(self, reading: Reading, spenders: Mapping[str, float]) -> None:
        self._configs = commonest({config: n for (config,), n in reading.figure("recent").items()}, MAX_CONFIGS)
        sessions: dict[str, float] = {}
        for (_, team, *_), number in (*reading.figure("sessions").items(), *reading.figure("alerting").items()):
            sessions[team] = sessions.get(team, 0) + number
        sizes = {team: (sessions.get(team, 0), spenders.get(team, 0)) for team in {*sessions, *spenders} - {NO_TEAM}}
        self._teams = commonest(sizes, MAX_TEAMS) | {NO_TEAM}
        self.configs = [*sorted(self._configs - {OTHER}), OTHER]
        self.teams = sorted(self._teams)

    def config(self, config: str) -> str:
        return config if config in self._configs else OTHER

    def team(self, team: str) -> str:
        return team if team in self._teams else OTHER


def commonest(sizes: Mapping[str, float] | Mapping[str, tuple[float, float]], limit: int) -> set[str]:
    """A tie for the last place gets nobody in. So names that are each used once make no new series, scrape by scrape.

    >>> sorted(commonest(Counter("aabc"), 3)), commonest(Counter("aabc"), 2)
    (['a', 'b', 'c'], {'a'})
    """
    ranked = Counter(sizes).most_common(limit + 1)
    left_out = ranked[limit][1] if len(ranked) > limit else None
    return {name for name, size in ranked if size != left_out}


def _counts(reading: Reading, names: _Names) -> Iterator[Metric]:
    def named(figure: str) -> Values:
        for (config, team, *others), number in reading.figure(figure).items():
            yield (names.config(config), names.team(team), *others), number

    yield _gauge(
        "alerting_sessions",
        "Sessions that have a paging alert of this kind.",
        ("config", TEAM, "kind"),
        named("alerting"),
        zeros=[*product(names.configs, [NO_TEAM], _KINDS), *product([OTHER], names.teams, _KINDS)],
    )
    yield _gauge(
        "api_error_sessions",
        "Sessions whose turn has died of an API error in the last 15 minutes, and that have not gone on.",
        ("cause",),
        reading.figure("api_errors").items(),
        zeros=product(get_args(ApiErrorCause)),
    )
    yield _gauge(
        "sessions",
        "Sessions that have not ended, by the worst band of their defects and of being stuck.",
        ("config", TEAM, "state", "band"),
        named("sessions"),
        zeros=product(names.configs, [NO_TEAM], _LIVE_STATES, (*_BANDS, "unknown")),
    )
    yield _gauge(
        "defect_sessions",
        "Recent sessions in which the defect is observable, by its band.",
        ("config", "defect", "band"),
        _by_config(reading, names, "defects"),
        zeros=product(names.configs, DEFECTS, _BANDS),
    )


def _scores(reading: Reading, names: _Names) -> Iterator[Metric]:
    counts = list(_by_config(reading, names, "scored"))
    yield _gauge("scored_sessions", "Recent sessions that have this score.", ("config", "score"), counts)
    sums = ((labels, parts / POINT) for labels, parts in _by_config(reading, names, "points"))
    zeros = [labels for labels, _ in counts]
    yield _gauge("score_points", "The sum of this score over recent sessions.", ("config", "score"), sums, zeros)


def _by_config(reading: Reading, names: _Names, figure: str) -> Values:
    return (((names.config(config), *others), amount) for (config, *others), amount in reading.figure(figure).items())


def _session_alerts(reading: Reading, names: _Names) -> Metric:
    """Each has its team's own name, by which it is routed. The teams without a name in the counts share one limit."""
    groups: dict[tuple[str, str], set[str]] = {}
    for _, team, kind in reading.figure("alerting"):
        groups.setdefault((kind, names.team(team)), set()).add(team)
    pages = (
        page for (kind, _), teams in sorted(groups.items()) for page in reading.pages(kind, teams, MAX_ALERTS_OF_A_KIND)
    )
    labels = ("session", "alert", "kind", "step", "why", "config", TEAM, "pattern", "harness", "project")
    return _gauge(
        "session_alert", "1 for each alert of a live session.", labels, ((_labels(page), 1) for page in pages)
    )


def _labels(page: Page) -> Labels:
    alert = page.alert
    summary = page.summary
    facts = (excerpt(fact or "", MAX_FACT) for fact in (alert.pattern, summary.harness, summary.tags.get("project")))
    why = excerpt(alert.why, MAX_WHY)
    return printable(summary.session), alert.id, alert.kind, str(alert.step), why, config_of(summary), page.team, *facts


def _gauge(name: str, meaning: str, labels: Labels, values: Values, zeros: Iterable[Labels] = ()) -> Metric:
    """Sums the values that have the same labels. `zeros` are there in any case: a missing series means unknown."""
    sums = dict.fromkeys(zeros, 0.0)
    for key, value in values:
        sums[key] = sums.get(key, 0) + value
    family = GaugeMetricFamily(f"stallwatch_{name}", meaning, labels=labels)
    for key in sorted(sums):
        family.add_metric(key, sums[key])
    return family
