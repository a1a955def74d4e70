"""Turns a session's running totals into counts for the fleet's spend."""

from stallwatch.monitor.events import Event, Usage
from stallwatch.monitor.record import STUCK
from stallwatch.monitor.session import Session
from stallwatch.streams.metrics import Metrics


class Meter:
    """Counts only what passes the highest total so far: a better source starts the session's totals anew."""

    def __init__(self) -> None:
        self._tokens, self._usd = 0, 0.0
        self._unreported: list[tuple[str, int, float]] = []

    def read(self, session: Session, event: Event, is_live: bool) -> None:
        if not isinstance(event, Usage):
            return
        tokens, usd = session.merger.spend.so_far
        tokens, usd = max(self._tokens, tokens or 0), max(self._usd, usd or 0)
        if is_live and not event.demo:
            phase = "stuck" if any(alert.kind == STUCK for alert in session.alerts.open) else "working"
            self._unreported.append((phase, tokens - self._tokens, usd - self._usd))
        self._tokens, self._usd = tokens, usd

    def report(self, metrics: Metrics) -> None:
        """Once the events are stored."""
        while self._unreported:
            phase, tokens, usd = self._unreported.pop()
            metrics.tokens.labels(phase).inc(tokens)
            metrics.usd.labels(phase).inc(usd)
