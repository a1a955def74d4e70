"""The time that a brief covers."""

from dataclasses import dataclass

DAY = 86400
WEEK = 7 * DAY


@dataclass(frozen=True)
class Period:
    """Its times are in seconds since 1970. Without a start, it covers everything."""

    now: float
    since: float | None = None
    """The start for sessions and their cost."""
    failures_since: float | None = None
    """The start for what keeps failing."""

    @classmethod
    def exactly(cls, now: float, since: float) -> "Period":
        return cls(now, since, since)

    @classmethod
    def daily(cls, now: float, since: float, until: float | None = None) -> "Period":
        """One person's day has too few sessions to show what keeps failing, so that is sought in a week.

        `until` is the end of that week, if nothing has happened since then.
        """
        return cls(now, since, min(since, (until or now) - WEEK))

    @property
    def before(self) -> float | None:
        """The start of the equally long period with which the failures are compared."""
        return None if self.failures_since is None else 2 * self.failures_since - self.now
