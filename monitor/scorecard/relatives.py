"""Who started whom, and for what."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from stallwatch.monitor import events
from stallwatch.monitor.record import Finding, Summary
from stallwatch.monitor.scorecard.conversation import Conversation
from stallwatch.monitor.scorecard.detector import Detector, Observation
from stallwatch.monitor.scorecard.member import Delegation, Member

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


@dataclass(frozen=True)
class Relative:
    summary: Summary
    member: Member
    started_by: Delegation | None
    """The parent's step, if the parent's log shows it."""

    @property
    def role(self) -> str:
        return f"{self.started_by.role if self.started_by else ''} {self.member.role}"


Family = Mapping[str, Relative]


class Assessment(NamedTuple):
    """Of one defect in one session."""

    session: str
    evidence: float
    findings: list[Finding]


def relatives(sessions: Mapping[str, tuple[Summary, Member]]) -> Iterator[Relative]:
    made = [(id, delegation) for id, (_, member) in sessions.items() for delegation in member.delegations]
    by_child = {(id, delegation.child): delegation for id, delegation in made if delegation.child}
    by_call = {(id, delegation.call_id): delegation for id, delegation in made if delegation.call_id}
    for id, (summary, member) in sessions.items():
        parent = summary.parent or ""
        yield Relative(summary, member, by_child.get((parent, id)) or by_call.get((parent, member.spawned_by or "")))


class Delegations(Detector):
    """Finds nothing itself."""

    name = "delegations"
    hears = (events.Message, events.Rule)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._made: list[Delegation] = []
        self._brief = ""
        self._mandates: deque[str] = deque(maxlen=MANDATES_KEPT)
        """Sentences of rules and prompts that say which agent some work has to go to."""

    def observe(self, seen: Observation) -> Iterable[Finding]:
        call, child = seen.pair.call, seen.pair.result and seen.pair.result.child
        if (child or seen.step.operation == "spawn") and len(self._made) < MOST_DELEGATIONS:
            role = " ".join(str(call.args[name]) for name in _ROLE_ARGUMENTS if name in call.args)
            if any(self._is_mandated(str(call.args[name])) for name in _NAME_ARGUMENTS if call.args.get(name)):
                role = f"{MANDATED} {role}"
            self._made.append(Delegation(seen.step.number, call.call_id, child or None, role[:ROLE_KEPT]))
        return ()

    def hear(self, event: events.Event) -> Iterable[Finding]:
        if event.parent and not self._brief and isinstance(event, events.Message) and event.role == "user":
            self._brief = event.text[:ROLE_KEPT]
        if isinstance(event, events.Rule) or (isinstance(event, events.Message) and event.role == "user"):
            for sentence in _SENTENCE_END.split(event.text.lower()):
                if _OBLIGES.search(sentence) and _DELEGATES.search(sentence) and not _FORBIDS.search(sentence):
                    self._mandates.append(sentence[: 2 * ROLE_KEPT])
        return ()

    def for_family(self) -> dict[str, Any]:
        role = f"{self.conversation.tags.get('role', '')[:ROLE_KEPT]} {self._brief}".strip()
        return {"delegations": self._made, "spawned_by": self.conversation.facts.spawned_by, "role": role}

    def _is_mandated(self, name: str) -> bool:
        named = re.compile(rf"(?<![\w-]){re.escape(name[:ROLE_KEPT].lower())}(?![\w-])")
        return any(map(named.search, self._mandates))
