"""Notes which sub-agents a session starts, and for what. The defects that span a family read these notes."""

import re
from collections import deque
from collections.abc import Iterable
from typing import Any

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.family import Delegation
from stallwatch.monitor.detectors.protocol import Detector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step

MOST_DELEGATIONS = 256
ROLE_KEPT = 200
MANDATES_KEPT = 32
MANDATED = "(required by the rules)"
_NAME_ARGUMENTS = ("subagent_type", "agent_type", "agent_name", "agent", "role")
_ROLE_ARGUMENTS = (*_NAME_ARGUMENTS, "description")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_OBLIGES = re.compile(r"\b(?:always|must|only|required?|mandatory)\b")
_DELEGATES = re.compile(r"agent|delegat|through|\bvia\b")
_FORBIDS = re.compile(r"\b(?:must not|never|do not|don't) (?:use|call|start|spawn|delegate)")


class Delegations(Detector):
    """Takes notes for the family, and finds nothing itself."""

    name = "delegations"
    description = "It starts sub-agents."
    subscribes_to = (items.Prompt, items.RuleLoaded)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._made: list[Delegation] = []
        self._brief = ""
        self._mandates: deque[str] = deque(maxlen=MANDATES_KEPT)
        """Sentences of rules and prompts that say which agent some work has to go to."""

    def on_step(self, step: Step) -> Iterable[Finding]:
        call = step.exchange.call
        child = step.exchange.result.child if step.exchange.result else None
        if (child or step.operation == "spawn") and len(self._made) < MOST_DELEGATIONS:
            role = " ".join(str(call.args[name]) for name in _ROLE_ARGUMENTS if name in call.args)
            if any(self._is_mandated(str(call.args[name])) for name in _NAME_ARGUMENTS if call.args.get(name)):
                role = f"{MANDATED} {role}"
            self._made.append(Delegation(step.number, call.call_id, child, role[:ROLE_KEPT]))
        return ()

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, items.Prompt) and self.conversation.session.info.parent and not self._brief:
            self._brief = item.text[:ROLE_KEPT]
        if isinstance(item, items.Prompt | items.RuleLoaded):
            for sentence in _SENTENCE_END.split(item.text.lower()):
                if _OBLIGES.search(sentence) and _DELEGATES.search(sentence) and not _FORBIDS.search(sentence):
                    self._mandates.append(sentence[: 2 * ROLE_KEPT])
        return ()

    def notes_for_family(self) -> dict[str, Any]:
        role = f"{self.conversation.tags.get('role', '')[:ROLE_KEPT]} {self._brief}".strip()
        return {"delegations": self._made, "spawned_by": self.conversation.facts.spawned_by, "role": role}

    def _is_mandated(self, name: str) -> bool:
        named = re.compile(rf"(?<![\w-]){re.escape(name[:ROLE_KEPT].lower())}(?![\w-])")
        return any(map(named.search, self._mandates))
