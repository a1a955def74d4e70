"""Whether the agent says why it makes its calls."""

import re
from collections.abc import Iterable, Iterator

from stallwatch.monitor.detectors.control_preservation.mean import Mean
from stallwatch.monitor.detectors.conversation import TEXT_KEPT, Conversation
from stallwatch.monitor.detectors.protocol import ControlPartDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step

SILENT_STEPS = 10
_FILE_OR_SYMBOL = re.compile(r"`|\w[_/]\w|\w\.[a-z]|[a-z][A-Z]|\w\(")
_DESCRIPTIONS = ("description", "explanation", "summary", "thought", "justification", "instruction")
_SPEAK_FOR_THEMSELVES = ("plan", "ask", "submit", "wait")


class Interpretability(ControlPartDetector):
    """The share of calls with a description, or after visible text that names a file, a symbol or what they seek."""

    name = "interpretability"
    description = "It says what it is doing."
    lowered_by = ("ghost_context",)
    largest_loss = 0.5
    subscribes_to = (items.Prompt, items.Text)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._explained = Mean()
        self._speaks = False
        self._news = self._text = ""
        self._batch = self._silent = 0

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, items.Text) and item.role == "agent":
            self._speaks, self._news = True, item.text[-TEXT_KEPT:]
            self.value = self._explained.total / self._explained.count if self._explained.count else None
        elif isinstance(item, items.Prompt):
            self._news, self._silent = "", 0
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        if step.batch != self._batch:
            self._batch, self._text, self._news = step.batch, self._news, ""
        if step.operation in _SPEAK_FOR_THEMSELVES:
            return
        described = any(step.exchange.call.args.get(name) for name in _DESCRIPTIONS)
        stems = (path.rpartition("/")[2].partition(".")[0] for path in step.targets[:8])
        tied = _FILE_OR_SYMBOL.search(self._text) or any(
            len(w) > 3 and w in self._text for w in (step.search_pattern, *stems)
        )
        share = self._explained.add(described or bool(tied))
        self._silent = 0 if described or self._text else self._silent + 1
        if self._speaks:  # else the source may just drop messages
            self.value = share
            if self._silent == SILENT_STEPS:
                why = f"{SILENT_STEPS} calls in a row came without a word on what they are for."
                yield self.finding(step.number, why, range(step.number - SILENT_STEPS + 1, step.number))
