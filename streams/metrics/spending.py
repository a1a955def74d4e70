"""Turns a session's running totals into counts for the fleet's spend."""

from typing import NamedTuple

from stallwatch.monitor.events import Event, Usage
from stallwatch.monitor.record import STUCK
from stallwatch.monitor.session import Session
from stallwatch.streams.metrics import Metrics


class _Increase(NamedTuple):
    phase: str
    tokens: int
    usd: float


class Meter:
    """The counter of one session's spend.

    It counts only what passes the highest total so far, since a better origin starts the session's totals anew.
    """

    def __init__(self) -> None:
        self._tokens = 0
        self._usd = 0.0
        self._unreported: list[_Increase] = []

    def __getstate__(self) -> dict[str, object]:
        """A checkpoint is made before the commit, and what is unreported then is reported by this process alone."""
        return self.__dict__ | {"_unreported": []}

    def read(self, session: Session, event: Event, is_live: bool) -> None:
        """Takes the session's totals after the event."""
        if not isinstance(event, Usage):
            return
        total_tokens, total_usd = session.merger.spend.so_far
        tokens = max(self._tokens, total_tokens or 0)
        usd = max(self._usd, total_usd or 0)
        if is_live and not event.demo:
            phase = "stuck" if any(alert.kind == STUCK for alert in session.alerts.open) else "working"
            self._unreported.append(_Increase(phase, tokens - self._tokens, usd - self._usd))
        self._tokens = tokens
        self._usd = usd

    def report(self, metrics: Metrics) -> None:
        """Adds the increases to the metrics. Call it once their events are stored."""
        while self._unreported:
            increase = self._unreported.pop()
            metrics.tokens.labels(increase.phase).inc(increase.tokens)
            metrics.usd.labels(increase.phase).inc(increase.usd)
