"""The list of sessions, and the filters that narrow it."""

from dataclasses import dataclass
from typing import get_args

from pydantic import BaseModel, Field

from stallwatch.dashboards.console.laps import episode_of
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.record import Alert, AlertKind
from stallwatch.monitor.sources.intake import storable
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.listings import ANY, FACTS, ListedSession
from stallwatch.streams.store.outline import ALERTING, ENDED

PAGE = 50  # sessions
CHOICES_FROM = 5000  # sessions
MOST_CHOICES = 200  # for each fact


class Filters(BaseModel, str_strip_whitespace=True, str_max_length=1000):
    """The query string of the list."""

    q: str = ""
    state: str = ""
    alert: str = ""
    defect: str = ""
    harness: str = ""
    config: str = ""
    project: str = ""
    page: int = Field(default=1, ge=1, le=10**6)

    @property
    def given(self) -> dict[str, str]:
        return {name: storable(value) for name, value in self if value and name != "page"}


@dataclass(frozen=True)
class Entry(ListedSession):
    """A session as the list presents it."""

    @property
    def group(self) -> str:
        if self.rank == ENDED:
            return "Ended"
        return "Needs attention" if self.rank >= ALERTING else "Live"

    @property
    def alert(self) -> Alert | None:
        """The alert that the list shows."""
        return max(self.alerts, key=_urgency, default=None)

    @property
    def episodes(self) -> list[range]:
        return [episode_of(alert, self.summary.steps) for alert in self.alerts if alert.kind == "stuck"]


def find(journal: Journal, filters: Filters) -> tuple[list[Entry], bool]:
    """A page of sessions, the worst first, and whether there are more."""
    found = journal.listings.find(filters.given, offset=(filters.page - 1) * PAGE, limit=PAGE + 1)
    return _entries(found[:PAGE]), len(found) > PAGE


def sub_agents(journal: Journal, parent: str) -> list[Entry]:
    return _entries(journal.listings.sub_agents(parent, PAGE))


def choices(journal: Journal) -> dict[str, list[str]]:
    """The values to offer for each filter. A search finds the others."""
    facts = journal.listings.facts(CHOICES_FROM)
    return {
        "state": ["alerting", "live", "running", "waiting", "paused", "ended"],
        "alert": [ANY, *get_args(AlertKind)],
        "defect": [ANY, *DEFECTS],
        **{name: sorted(facts[name], key=str.casefold)[:MOST_CHOICES] for name in FACTS},
    }


def _entries(found: list[ListedSession]) -> list[Entry]:
    return [Entry(**vars(listed)) for listed in found]


def _urgency(alert: Alert) -> tuple[bool, bool, int]:
    is_open = alert.resolved_step is None
    return is_open, alert.kind == "stuck", alert.step
