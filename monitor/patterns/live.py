"""The `pattern` alert: once for each of the user's patterns that a session matches."""

from collections.abc import Callable, Mapping

from stallwatch.monitor.alerts import Alerts
from stallwatch.monitor.patterns.automaton import Search, Span, compiled
from stallwatch.monitor.record import Alert
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import digest, excerpt

MOST_RELATED = 30


class Lookout:
    def __init__(self, session: str, patterns: Mapping[str, str], alerts: Alerts) -> None:
        self._session = session
        self._patterns = patterns
        self._alerts = alerts
        self._searches = {name: Search(compiled(text)) for name, text in patterns.items()}

    def observe(self, step: Step) -> None:
        if self._searches:
            self._ask(lambda search: next(filter(None, map(search.feed, step.atoms)), None))

    def end(self) -> None:
        self._ask(Search.end)

    def _ask(self, question: Callable[[Search], Span | None]) -> None:
        for name, search in list(self._searches.items()):
            if span := question(search):
                del self._searches[name]
                self._alerts.put(self._alert(name, *span))

    def _alert(self, name: str, first: int, last: int) -> Alert:
        steps = f"Step {last} matches" if first == last else f"Steps {first} to {last} match"
        return Alert(
            id=digest(self._session, "pattern", name),
            kind="pattern",
            step=last,
            related=list(range(first, last)[-MOST_RELATED:]),
            pattern=name,
            why=f"{steps} the pattern {name}: `{excerpt(self._patterns[name], 120)}`.",
        )
