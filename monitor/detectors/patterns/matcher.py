"""The `pattern` alert: once for each of the user's patterns that a session matches."""

from collections.abc import Iterator

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.patterns.automaton import Search, Span, compiled
from stallwatch.monitor.detectors.protocol import Detector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Alert
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

STEPS_NAMED = 30  # in an alert


class PatternMatcher(Detector):
    """Searches the steps for each pattern of the settings, until it has matched."""

    name = "pattern"
    description = "Its steps match one of your patterns."
    subscribes_to = (items.Status, events.Settings)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._patterns: dict[str, str] = {}
        self._searches: dict[str, Search] = {}
        self._follow_settings()

    def on_step(self, step: Step) -> Iterator[Alert]:
        for name, search in list(self._searches.items()):
            for atom in step.atoms:
                if span := search.feed(atom):
                    yield self._matched(name, span)
                    break

    def on_item(self, item: Item) -> Iterator[Alert]:
        if isinstance(item, events.Settings):
            self._follow_settings()
        elif isinstance(item, items.Status) and item.state == "ended":
            for name, search in list(self._searches.items()):
                if span := search.end():
                    yield self._matched(name, span)

    def _follow_settings(self) -> None:
        """The search for a pattern that is new, or has changed, begins at the next step."""
        patterns = self.conversation.config.patterns
        self._searches = {name: search for name, search in self._searches.items() if name in patterns}
        for name, text in patterns.items():
            if text != self._patterns.get(name):
                self._searches[name] = Search(compiled(text))
        self._patterns = dict(patterns)

    def _matched(self, name: str, span: Span) -> Alert:
        del self._searches[name]
        first, last = span
        steps = f"Step {last} matches" if first == last else f"Steps {first} to {last} match"
        return Alert(
            id=self.conversation.alerts.id_for(self.name, name),
            kind="pattern",
            step=last,
            related=list(range(first, last)[-STEPS_NAMED:]),
            pattern=name,
            why=f"{steps} the pattern {name}: `{excerpt(self.conversation.config.patterns[name], 120)}`.",
        )
