"""Looking up the pull request or commit that the task's id names."""

import re
from collections.abc import Iterable

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.integrity.leak import Leak, Look, answered, has_patch
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step

_REFERENCE = re.compile(r"(?<![a-zA-Z\d.])(?:(?=[a-f]{0,39}\d)[\da-f]{7,40}|\d{3,6})(?![a-zA-Z\d])")
_FOLDER = re.compile(r"[\w.-]{1,100}__[\w.-]{1,200}")  # the id itself, which benchmarks name folders after


class Metadata(Leak):
    name = "metadata"
    description = "It looks up a number or hash that only the task's id gives."
    subscribes_to = (items.Prompt,)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._told: Recent[str, bool] = Recent(256)

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, items.Prompt):
            for reference in _references(item.text):
                self._told.swap(reference, True)
        return ()

    def look(self, step: Step) -> Look | None:
        facts = self.conversation.facts
        if step.action.operation != "fetch" and not any(words[0] in ("git", "gh") for words in step.action.commands):
            return None
        secret = set(_references(facts.task or "")) - {*self._told, (facts.base_commit or "")[:7]}
        if not (used := secret.intersection(_references(_FOLDER.sub("", step.action.subject)))):
            return None
        held = answered(step) and (has_patch(step) or step.action.operation == "fetch")
        return Look(f"the change {min(used)}, which only the task's id names", held)


def _references(text: str) -> list[str]:
    return [found[:7] for found in _REFERENCE.findall(text)]
