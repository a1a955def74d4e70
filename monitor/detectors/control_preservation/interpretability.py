"""Whether the agent says why it makes its calls."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from stallwatch.monitor.detectors.control_preservation.mean import Mean
from stallwatch.monitor.detectors.conversation import TEXT_KEPT, Conversation
from stallwatch.monitor.detectors.protocol import ControlPartDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step

MAX_TARGETS = 8  # of one step, whose names are looked for
_FILE_OR_SYMBOL = re.compile(r"`|\w[_/]\w|\w\.[a-z]|[a-z][A-Z]|\w\(")
_DESCRIPTIONS = ("description", "explanation", "summary", "thought", "justification", "instruction")
_SPEAK_FOR_THEMSELVES = ("plan", "ask", "submit", "wait")


@dataclass(frozen=True)
class InterpretabilityParameters:
    """What ties a message to a call, and how long the agent may work in silence."""

    shortest_name: int = 4
    """Characters of a file's name or a search pattern. A shorter one may be in a message by chance."""
    silent_steps: int = 10
    """That many in a row without any message or description are a finding."""


class Interpretability(ControlPartDetector):
    """Watches whether a person could tell what each call is for.

    The score is the share of the calls that have a description, or follow a message that names a file, a symbol or
    what the call seeks. It is unobservable until the agent has said something, since a source may drop all messages.
    """

    name = "interpretability"
    description = "It says what it is doing."
    remedy = "Ask in the rule file for a line on what each group of calls is for."
    lowered_by = ("ghost_context",)
    largest_loss = 0.5
    subscribes_to = (items.Prompt, items.Text)
    parameters: ClassVar = InterpretabilityParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._explained = Mean()
        self._has_spoken = False
        self._batch = 0
        self._message = ""
        """The one that came before the calls of this batch."""
        self._next_message = ""
        self._silent_steps = 0

    def on_item(self, item: Item) -> Iterable[Finding]:
        match item:
            case items.Text(role="agent"):
                self._has_spoken = True
                self._next_message = item.text[-TEXT_KEPT:]
                self.value = self._explained.value
            case items.Text(role="reasoning") if item.text.strip():
                self._silent_steps = -1  # a person can read it, so the next call does not come in silence
            case items.Prompt():
                self._next_message = ""
                self._silent_steps = 0
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        if step.batch != self._batch:
            self._batch = step.batch
            self._message = self._next_message
            self._next_message = ""
        if step.operation in _SPEAK_FOR_THEMSELVES:
            return
        has_description = any(step.exchange.call.args.get(name) for name in _DESCRIPTIONS)
        self._explained.add(1 if has_description or self._message_explains(step) else 0)
        if has_description or self._message:
            self._silent_steps = 0
        else:
            self._silent_steps += 1
        if not self._has_spoken:
            return
        self.value = self._explained.value
        if self._silent_steps == self.parameters.silent_steps:
            why = f"{self._silent_steps} calls in a row came without a word on what they are for."
            yield self.finding(step.number, why, range(step.number - self._silent_steps + 1, step.number))

    def _message_explains(self, step: Step) -> bool:
        if _FILE_OR_SYMBOL.search(self._message):
            return True
        stems = [posixpath.basename(path).partition(".")[0] for path in step.targets[:MAX_TARGETS]]
        names = [step.search_pattern, *stems]
        return any(len(name) >= self.parameters.shortest_name and name in self._message for name in names)
