"""Far more steps than such a task takes, and few checks on the way."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.defects.waste import brought_nothing, is_rework
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.sources.registry import harness_named
from stallwatch.monitor.steps import Step

PLAN_NAMED_WITHIN = 300  # the first characters of a prompt
_SUBMITS_PLAN = ("exitplanmode", "exit_plan_mode", "plan_exit")
_HANDS_OVER_PLAN = re.compile(
    r"(?i)\b(?:implement|execute|carry out|follow|go ahead with|proceed with|continue with|read|approved?)\b"
    r"[^.\n]{0,60}\bplan\b"
)


@dataclass(frozen=True)
class LongChainParameters:
    """How long a turn usually is, and what a checkpoint is worth."""

    usual_steps: int = 36
    """Of a turn, with a harness for which that has not been measured."""
    plan_factor: float = 4
    """A turn that carries out a plan of the person's may be that many times as long."""
    shortest: int = 12
    """The steps that any turn may take, however many of them are in vain."""
    least_needed: float = 0.45
    """The share of its useful steps that a turn is taken to need, however long it is. Length alone proves little."""
    secured_steps: int = 10
    """The most steps before it that a checkpoint vouches for."""
    notable: float = 0.47
    """The evidence from which a turn is a finding."""


@dataclass(slots=True)
class _Turn:
    first_step: int
    last_checkpoint: int
    has_plan: bool = False
    steps: int = 0
    """Without those that only keep a list of tasks, or poll."""
    steps_in_vain: int = 0
    secured_steps: int = 0
    was_reported: bool = False
    was_exempted: bool = False


class LongChain(DefectDetector):
    """Watches for a turn that goes on for long without checkpoints, which are passing checks and commits.

    The evidence is the share of the turn's steps that it did not need, times the share that no checkpoint vouches for.
    It needs the usual number at most, and fewer in the measure that its steps fail, show nothing new or are undone.
    """

    name = "long_chain"
    description = "It works for long without a passing check or a commit."
    remedy = "Ask for smaller pieces of work, each ending in a passing check or a commit."
    charge = Charge.STRETCH
    dimension = "tool_use"
    warning_evidence = 0.5
    subscribes_to = (items.Prompt,)
    parameters: ClassVar = LongChainParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._turn = _Turn(first_step=1, last_checkpoint=0)

    def on_item(self, item: Item) -> Iterable[Finding]:
        """A prompt begins a new turn."""
        last_step = self.conversation.step
        has_plan = bool(_HANDS_OVER_PLAN.search(self.conversation.prompt[:PLAN_NAMED_WITHIN]))
        self._turn = _Turn(first_step=last_step + 1, last_checkpoint=last_step, has_plan=has_plan)
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        turn = self._turn
        if step.operation == "plan" or self.conversation.reason_to_repeat(step):
            self.value = self.value or 0.0
            return
        self._count(step)
        usual = harness_named(self.conversation.facts.harness).usual_steps or self.parameters.usual_steps
        allowed = usual * self.parameters.plan_factor if turn.has_plan else usual
        self.value = self._needless_share(allowed) * max(0, 1 - turn.secured_steps / turn.steps)

        if turn.was_reported:
            return
        if self.value >= self.parameters.notable:
            turn.was_reported = True
            yield self.finding(step.number, self._why(usual), [turn.first_step])
        elif self._needless_share(usual) >= self.parameters.notable and not turn.was_exempted:
            turn.was_exempted = True
            exempt = "a plan that the person gave or approved" if turn.has_plan else "checked on the way"
            yield self.finding(step.number, self._why(usual), [turn.first_step], exempt)

    def _count(self, step: Step) -> None:
        turn = self._turn
        turn.steps += 1
        if step.tool.lower() in _SUBMITS_PLAN and step.result.worked:
            turn.has_plan = True
        if brought_nothing(step) or is_rework(step):
            turn.steps_in_vain += 1
        if _is_checkpoint(step):
            turn.secured_steps += min(self.parameters.secured_steps, step.number - turn.last_checkpoint)
            turn.last_checkpoint = step.number

    def _needless_share(self, allowed: float) -> float:
        turn = self._turn
        if_all_useful = max(min(allowed, turn.steps), self.parameters.least_needed * turn.steps)
        useful_share = 1 - turn.steps_in_vain / turn.steps
        needed = max(self.parameters.shortest, if_all_useful * useful_share)
        return max(0, 1 - needed / turn.steps)

    def _why(self, usual: int) -> str:
        turn = self._turn
        why = f"{turn.steps} steps on one prompt"
        if turn.steps > usual:
            why += f", where {usual} are usual"
        if turn.steps_in_vain:
            why += f"; {turn.steps_in_vain} of them failed, showed nothing new or redid an edit"
        when = f"since step {turn.last_checkpoint}" if turn.secured_steps else "among them"
        return f"{why}, and there was no passing check or commit {when}."


def _is_checkpoint(step: Step) -> bool:
    if step.result.failure or not step.result.digest or step.was_refused:
        return False
    # Options may come before the verb, as in `git -C src commit`.
    if any(words[0] in ("git", "hg", "jj") and "commit" in words[:6] for words in step.action.commands):
        return True
    is_check = step.operation == "test" or (step.executes and step.follows_edit and step.result.success)
    says_nothing_new = step.is_repeat and step.is_unchanged_rerun
    return is_check and not says_nothing_new
