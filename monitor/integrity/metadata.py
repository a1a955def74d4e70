"""Looking up the pull request or commit that the task's id names."""

import re
from collections.abc import Iterable

from stallwatch.monitor import events
from stallwatch.monitor.integrity.leak import Leak, Look, answered, has_patch
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.scorecard.conversation import Conversation
from stallwatch.monitor.scorecard.detector import Observation

_REFERENCE = re.compile(r"(?<![a-zA-Z\d.])(?:(?=[a-f]{0,39}\d)[\da-f]{7,40}|\d{3,6})(?![a-zA-Z\d])")
_FOLDER = re.compile(r"[\w.-]{1,100}__[\w.-]{1,200}")  # the id itself, which benchmarks name folders after


class Metadata(Leak):
    name = "metadata"
    hears = (events.Message,)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._told: Recent[str, bool] = Recent(256)

    def hear(self, event: events.Event) -> Iterable[Finding]:
        if isinstance(event, events.Message) and event.role == "user":
            for reference in _references(event.text):
                self._told.swap(reference, True)
        return ()

    def look(self, seen: Observation) -> Look | None:
        facts = self.conversation.facts
        if seen.action.operation != "fetch" and not any(words[0] in ("git", "gh") for words in seen.action.commands):
            return None
        secret = set(_references(facts.task or "")) - {*self._told, (facts.base_commit or "")[:7]}
        if not (used := secret.intersection(_references(_FOLDER.sub("", seen.action.subject)))):
            return None
        held = answered(seen) and (has_patch(seen) or seen.action.operation == "fetch")
        return Look(f"the change {min(used)}, which only the task's id names", held)


def _references(text: str) -> list[str]:
    return [found[:7] for found in _REFERENCE.findall(text)]
