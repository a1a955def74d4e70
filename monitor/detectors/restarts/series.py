"""Which attempts of a job are due an alert."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from stallwatch.monitor.detectors.restarts.attempt import NOTICE, Attempt, Failure
from stallwatch.monitor.events import Notice

_FIRST_ALERT = {"low": 6, "normal": 5, "high": 4}
"""By sensitivity, the attempt that gets it. Many wrappers try three times before they give up by themselves."""
REMINDER = 4
"""An alert ends with its session, so another follows whenever the series has grown by this factor."""


class Series(NamedTuple):
    """Attempts in a row that share a failure, as far as one of them."""

    last: Attempt
    failure: Failure
    """As the last has met it."""
    length: int
    began: float
    is_cut_off: bool
    """It may have begun earlier than the attempts that were looked at."""
    is_dismissed: bool
    """A person has marked one of its alerts as wrong."""

    @property
    def why(self) -> str:
        since = f"{datetime.fromtimestamp(self.began, UTC):%Y-%m-%d %H:%M} UTC"
        times = f"at least {self.length}" if self.is_cut_off else self.length
        return f"This job has been started {times} times in a row since {since}, and each time {self.failure.what}."

    def is_loop(self, sensitivity: str) -> bool:
        return self.length >= _FIRST_ALERT[sensitivity] and not self.is_dismissed

    def is_due(self, sensitivity: str) -> bool:
        """Whether its last attempt gets an alert. Most do not, or a night of restarts would page hundreds of times."""
        due_at = _FIRST_ALERT[sensitivity]
        while due_at < self.length:
            due_at *= REMINDER
        return self.length == due_at and not self.is_cut_off and not self.is_dismissed

    def notice(self) -> Notice:
        """Its id is fixed, so many workers raise one alert. It is as old as the failure, so an old log pages no one."""
        envelope = {"v": 1, "id": f"stallwatch:{NOTICE}", "session": self.last.session, "origin": "monitor"}
        seen = datetime.fromtimestamp(self.last.seen, UTC)
        about = {"type": "notice", "name": NOTICE, "why": self.why, "failure": self.failure.key}
        return Notice.model_validate({**envelope, "seen": seen, **about})


def in_order(attempts: Iterable[Attempt]) -> list[Attempt]:
    return sorted(attempts, key=lambda attempt: (attempt.began, attempt.session))


def series_in(attempts: Iterable[Attempt], has_earlier: bool = False) -> Iterator[Series]:
    """For each attempt of one job that has a failure, the longest series that ends with it.

    `has_earlier` says that these are only the job's last attempts.
    """
    going_on: dict[str, Series] = {}
    for index, attempt in enumerate(in_order(attempts)):
        earlier = going_on
        going_on = {}
        for failure in attempt.failures:
            series = earlier.get(failure.key)
            if series is None or attempt.began < series.last.failed:
                series = Series(attempt, failure, 0, attempt.began, has_earlier and index == 0, is_dismissed=False)
            going_on[failure.key] = series._replace(
                last=attempt,
                failure=failure,
                length=series.length + 1,
                is_dismissed=series.is_dismissed or attempt.is_dismissed,
            )
        if going_on:
            yield max(going_on.values(), key=lambda series: series.length)
