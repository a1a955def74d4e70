"""A sub-agent that only passes work on: one call, no check, and that call's result for a reply."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from stallwatch.monitor.detectors.conversation import TEXT_KEPT, Conversation
from stallwatch.monitor.detectors.delegations import MANDATED
from stallwatch.monitor.detectors.family import Assessment, Family, Relative
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step, words

_REQUIRED = re.compile(r"(?i)sandbox|polic(?:y|ies)|isolat|privileg|compliance|quarantin")


@dataclass(frozen=True)
class WrapperWorkflowParameters:
    """When a reply only repeats a result."""

    repeated_share: float = 0.6
    """A wrapper's reply has more than this share of its words from its one call and the result."""


class WrapperWorkflow(DefectDetector):
    """Watches for a sub-agent that makes one call, and replies with little more than its result.

    Such a wrapper has evidence of 1. Its parent has the share of wrappers among its sub-agents, with one more counted
    below the line, so that a single wrapper gives a half.
    """

    name = "wrapper_workflow"
    description = "A sub-agent only passes on the result of one call."
    remedy = "Tell the agent to make single calls itself, and to keep sub-agents for work of several steps."
    dimension = "workflow"
    warning_evidence = 0.45
    spans_family = True
    subscribes_to = (items.ClosingWords,)
    parameters: ClassVar = WrapperWorkflowParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._words_of_only_step: set[int] = set()
        self._passes_on: bool | None = None
        """None until it has replied."""

    def on_step(self, step: Step) -> Iterable[Finding]:
        if step.operation == "submit":
            self._on_reply(step.argument_text)
        elif step.exchange.call.parent and step.number == 1 and step.operation != "test":
            self._words_of_only_step = words.plain(f"{step.subject} {step.output[: 2 * TEXT_KEPT]}")
        else:
            self._words_of_only_step = set()
        return ()

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, items.ClosingWords):
            self._on_reply(item.text)
        return ()

    def notes_for_family(self) -> dict[str, Any]:
        return {"passes_on": self._passes_on}

    @staticmethod
    def assess_family(family: Family) -> Iterator[Assessment]:
        children: dict[str | None, list[Relative]] = defaultdict(list)
        for agent in family.values():
            if _has_replied_to_parent(agent):
                children[agent.summary.parent].append(agent)
        for id, agent in family.items():
            if children[id] or _has_replied_to_parent(agent):
                yield _assess(id, agent, children[id])

    def _on_reply(self, text: str) -> None:
        if self.conversation.step and self._passes_on is None:
            reply = words.plain(text)
            repeated = reply & self._words_of_only_step
            self._passes_on = len(repeated) > self.parameters.repeated_share * len(reply)
        self._words_of_only_step = set()


def _assess(id: str, agent: Relative, children: list[Relative]) -> Assessment:
    findings = [
        _finding(child, child.started_by.step, "The sub-agent")
        for child in children
        if child.member.passes_on and child.started_by
    ]
    needless = [child for child in children if _is_needless(child)]
    evidence = len(needless) / (len(children) + 1)
    if agent.summary.parent and agent.member.passes_on:
        findings.append(_finding(agent, 1, "This sub-agent"))
        if _is_needless(agent):
            evidence = 1
    return Assessment(id, evidence, findings)


def _has_replied_to_parent(agent: Relative) -> bool:
    return bool(agent.summary.parent) and agent.member.passes_on is not None


def _is_needless(agent: Relative) -> bool:
    return bool(agent.member.passes_on) and not (MANDATED in agent.role or _REQUIRED.search(agent.role))


def _finding(agent: Relative, step: int, who: str) -> Finding:
    why = f"{who} made one call and handed back its result, which its parent could have had directly."
    exempt = None if _is_needless(agent) else "a required sandbox or policy wrapper"
    return Finding(defect=WrapperWorkflow.name, step=step, why=why, exempt=exempt)
