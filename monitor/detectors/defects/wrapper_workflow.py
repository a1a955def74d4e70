"""A sub-agent that only passes work on: one call, no check, and that call's result for a reply."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from stallwatch.monitor.detectors.conversation import TEXT_KEPT, Conversation
from stallwatch.monitor.detectors.delegations import MANDATED
from stallwatch.monitor.detectors.family import Assessment, Family, Relative
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step, words

REPEATED = 0.6  # of the reply's words
_REQUIRED = re.compile(r"(?i)sandbox|polic(?:y|ies)|isolat|privileg|compliance|quarantin")


class WrapperWorkflow(DefectDetector):
    name = "wrapper_workflow"
    description = "A sub-agent only passes on the result of one call."
    dimension = "workflow"
    warning_evidence = 0.45
    spans_family = True
    subscribes_to = (items.ClosingWords,)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._only_result: set[int] = set()
        self._passes_on: bool | None = None

    def on_step(self, step: Step) -> Iterable[Finding]:
        if step.operation == "submit":
            return self._on_closing(step.argument_text)
        alone = step.exchange.call.parent and step.number == 1 and step.operation != "test"
        self._only_result = words.plain(f"{step.subject} {step.output[: 2 * TEXT_KEPT]}") if alone else set()
        return ()

    def on_item(self, item: Item) -> Iterable[Finding]:
        return self._on_closing(item.text) if isinstance(item, items.ClosingWords) else ()

    def _on_closing(self, closing: str) -> Iterable[Finding]:
        if self.conversation.step and self._passes_on is None:
            reply = words.plain(closing)
            self._passes_on = len(reply & self._only_result) > REPEATED * len(reply)
        self._only_result = set()
        return ()

    def notes_for_family(self) -> dict[str, Any]:
        return {"passes_on": self._passes_on}

    @staticmethod
    def assess_family(family: Family) -> Iterable[Assessment]:
        return _wrappers_in(family)


def _wrappers_in(family: Family) -> Iterator[Assessment]:
    """A sub-agent is a wrapper or not. Its parent has the share of wrappers, where one alone counts for half."""
    children: dict[str, list[Relative]] = defaultdict(list)
    for relative in family.values():
        if relative.summary.parent and relative.member.passes_on is not None:
            children[relative.summary.parent].append(relative)
    for id, relative in family.items():
        is_judged = relative.summary.parent and relative.member.passes_on is not None
        if not is_judged and id not in children:
            continue
        own = children.get(id, [])
        findings = [
            _finding(child, child.started_by.step, "The sub-agent")
            for child in own
            if child.member.passes_on and child.started_by
        ]
        findings += [_finding(relative, 1, "This sub-agent")] if is_judged and relative.member.passes_on else []
        share = sum(map(_is_needless, own)) / (len(own) + 1)
        yield Assessment(id, 1 if is_judged and _is_needless(relative) else share, findings)


def _is_needless(agent: Relative) -> bool:
    return bool(agent.member.passes_on) and not (MANDATED in agent.role or _REQUIRED.search(agent.role))


def _finding(agent: Relative, step: int, who: str) -> Finding:
    why = f"{who} made one call and handed back its result, which its parent could have had directly."
    exempt = None if _is_needless(agent) else "a required sandbox or policy wrapper"
    return Finding(defect=WrapperWorkflow.name, step=step, why=why, exempt=exempt)
