"""Far more steps than such a task takes, and few checks on the way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.sources.registry import harness_named
from stallwatch.monitor.steps import Step


@dataclass(frozen=True)
class LongChainParameters:
    """How long a turn usually is, and what a checkpoint is worth."""

    usual_steps: int = 36
    """Of a turn, with a harness for which that has not been measured."""
    secured_steps: int = 10
    """The most steps before it that a checkpoint vouches for."""
    notable: float = 0.5
    """The evidence from which a turn is a finding."""


@dataclass(slots=True)
class _Turn:
    first_step: int
    last_checkpoint: int
    secured_steps: int = 0
    was_reported: bool = False
    was_exempted: bool = False


class LongChain(DefectDetector):
    """Watches for a turn that goes on for long without checkpoints, which are passing checks and commits.

    The evidence is the share of the turn's steps that is beyond the usual number, times the share that no checkpoint
    vouches for.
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
        self._turn = _Turn(first_step=last_step + 1, last_checkpoint=last_step)
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        turn = self._turn
        if _is_checkpoint(step):
            turn.secured_steps += min(self.parameters.secured_steps, step.number - turn.last_checkpoint)
            turn.last_checkpoint = step.number
        steps = step.number - turn.first_step + 1
        usual = harness_named(self.conversation.facts.harness).usual_steps or self.parameters.usual_steps
        excess = max(0, 1 - usual / steps)
        self.value = excess * (1 - turn.secured_steps / steps)

        if turn.was_reported:
            return
        if self.value >= self.parameters.notable:
            turn.was_reported = True
            yield self.finding(step.number, self._why(steps, usual), [turn.first_step])
        elif excess >= self.parameters.notable and not turn.was_exempted:
            turn.was_exempted = True
            yield self.finding(step.number, self._why(steps, usual), [turn.first_step], exempt="checked on the way")

    def _why(self, steps: int, usual: int) -> str:
        when = f"since step {self._turn.last_checkpoint}" if self._turn.secured_steps else "among them"
        return f"{steps} steps on one prompt, where {usual} are usual, and no passing check or commit {when}."


def _is_checkpoint(step: Step) -> bool:
    if step.result.failure or not step.result.digest or step.was_refused:
        return False
    # Options may come before the verb, as in `git -C src commit`.
    if any(words[0] in ("git", "hg", "jj") and "commit" in words[:6] for words in step.action.commands):
        return True
    is_check = step.operation == "test" or (step.executes and step.follows_edit and step.result.success)
    says_nothing_new = step.is_repeat and step.is_unchanged_rerun
    return is_check and not says_nothing_new
