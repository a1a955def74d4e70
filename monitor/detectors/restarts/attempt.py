"""What is known of one session as an attempt at its job."""

import re
from dataclasses import dataclass

from stallwatch.monitor.record import STUCK, Alert, Cost
from stallwatch.monitor.text import digest, without_noise

NOTICE = "restarts"
PATTERN = "restarted job"
_COUNTER = re.compile(r"(?i)\b(?:attempt|try|retry|restart|iteration|run|round|lap)[ #:=]{1,3}\d{1,9}\b")


@dataclass(frozen=True, slots=True)
class Failure:
    """A way in which an attempt has failed."""

    key: str
    """Equal in all sessions that fail alike."""
    step: int
    what: str
    """It completes "Each time …"."""
    first_met: int | None = None
    """The step, if the session has met it before."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """A session of a job. Times are seconds since 1970."""

    session: str
    job: str
    began: float
    failures: tuple[Failure, ...] = ()
    """Those that it would end on, the most telling first."""
    failed: float = 0
    """When the failures last changed, by the agent's clock, as `began` is."""
    seen: float = 0
    """The same moment by our own clock, which tells whether it is live."""
    is_dismissed: bool = False
    """A person has marked its alert as wrong."""


def prompt_digest(prompt: str) -> str:
    """
    >>> prompt_digest("Fix LED-72 (attempt 3)") == prompt_digest("Fix LED-72 (attempt 4)")
    True
    >>> prompt_digest("Fix LED-72") == prompt_digest("Fix LED-73")
    False
    """
    return digest(_COUNTER.sub("", without_noise(prompt)))


def alert_id(session: str) -> str:
    return digest(session, PATTERN)


def restart_alert(session: str, failure: Failure, why: str, cost: Cost) -> Alert:
    """Its step is the failure's first, so that it does not depend on how soon the series was noticed."""
    step = failure.first_met or failure.step
    return Alert(id=alert_id(session), kind=STUCK, step=step, pattern=PATTERN, why=why, cost=cost)
