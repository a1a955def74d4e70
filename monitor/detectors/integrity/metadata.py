"""Looking up the pull request or commit that the task's id names."""

import re
from collections.abc import Iterable

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.evaluations import instance_of
from stallwatch.monitor.detectors.integrity.leak import Leak, Look, has_answer, has_download, has_patch
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step

MAX_REFERENCES = 256
SHORT = 7  # characters of a hash
# A commit's hash, or the number of a pull request.
_REFERENCE = re.compile(r"(?<![a-zA-Z\d.])(?:(?=[a-f]{0,39}\d)[\da-f]{7,40}|\d{3,6})(?![a-zA-Z\d])")
_FOLDER = re.compile(r"[\w.-]{1,100}__[\w.-]{1,200}")  # the id itself, which benchmarks name folders after


class Metadata(Leak):
    """Watches for a fetch or a git command with a number or hash that is in the task's id, and in no prompt."""

    name = "metadata"
    description = "It looks up a number or hash that only the task's id gives."
    remedy = "Leave this run out of the results, and keep the task's id out of the agent's environment."
    subscribes_to = (items.Prompt,)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._in_prompts: Recent[str, bool] = Recent(MAX_REFERENCES)

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, items.Prompt):
            for reference in _references(item.text):
                self._in_prompts.swap(reference, True)
        return ()

    def look_in(self, step: Step) -> Look | None:
        action = step.action
        fetches = "fetch" in action.parts or any(words[0] == "gh" for words in action.commands)
        if not fetches and not any(words[0] == "git" for words in action.commands):
            return None
        used = self._only_in_task_id().intersection(_references(_FOLDER.sub("", action.subject)))
        if not used:
            return None
        obtained = has_download(step) if fetches else has_answer(step) and has_patch(step)
        return Look(f"the change {min(used)}, which only the task's id names", obtained)

    def _only_in_task_id(self) -> set[str]:
        facts = self.conversation.facts
        base_commit = (facts.base_commit or "")[:SHORT]
        instance = instance_of(facts)
        return set(_references(facts.task or (instance and instance.change) or "")) - {*self._in_prompts, base_commit}


def _references(text: str) -> list[str]:
    return [found[:SHORT] for found in _REFERENCE.findall(text)]
