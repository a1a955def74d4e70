"""One condition on its way up a rule's ladder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from stallwatch.monitor.policy import texts
from stallwatch.monitor.policy.rules import PolicyRule, Rung
from stallwatch.monitor.record import STUCK
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import counted

REMEMBERED_STEPS = 48


@dataclass
class Escalation:
    """An alert or a defect that a rule covers, and how far its ladder has been climbed."""

    kind: str
    """The alert's kind, or `defect`."""
    name: str | None
    """The alert's `pattern`, or the defect's name."""
    why: str
    rule: PolicyRule
    last_shown: float
    """When a step last showed that the condition goes on."""
    loop: set[int] = field(default_factory=set)
    """The numbers of the steps that were part of it."""
    last_batch: int = -1
    """That of the last step that was counted."""
    next_rung: int = 0
    steps_waited: int = 0
    """Since the last rung."""
    signals: list[str] = field(default_factory=list)
    """The ids of those that it has issued."""

    @property
    def is_loop(self) -> bool:
        return self.kind == STUCK

    def on_step(self, step: Step, now: float, continues_loop: bool, is_warned: bool) -> None:
        """Counts the step towards the next rung, unless the agent is not `is_warned` by the last one yet."""
        if self.is_loop:
            if not continues_loop:
                return
            self.loop = {number for number in (*self.loop, step.number) if step.number - number < REMEMBERED_STEPS}
        if self.is_loop or self.kind == "budget" or self.next_rung:
            self.last_shown = now
        # No call of a batch is a reaction to another.
        if is_warned and step.batch != self.last_batch:
            self.steps_waited += 1
            self.last_batch = step.batch

    def on_issued(self, signal: str, rung: int) -> None:
        self.signals.append(signal)
        self.next_rung = rung + 1
        self.steps_waited = 0

    def reached_rungs(self) -> Iterator[tuple[int, Rung]]:
        """The next rung if its steps have passed, and those that would follow if it were left out."""
        needed = 0
        for number, rung in enumerate(self.rule.ladder[self.next_rung :], self.next_rung):
            needed += rung.after
            if needed > self.steps_waited:
                return
            yield number, rung

    def wording(self, rung: Rung, recent: Sequence[Step], cwd: str | None) -> dict[str, Any]:
        """The fields of this rung's signal that say what it is about."""
        loop = [step for step in recent if step.number in self.loop and step.result.digest]
        since = [step for step in recent if loop and step.number >= loop[0].number]
        fields: dict[str, Any] = {"why": self.why, "text": rung.text}
        if rung.after:
            fields["why"] += f" It went on for {counted(self.steps_waited, 'more step')}."
        if rung.action == "nudge":
            fields["text"] = rung.text or texts.nudge(self.kind, self.name, loop, since)
        elif rung.action == "deny":
            fields["text"] = rung.text or texts.denial(loop, since)
            fields["calls"] = sorted({step.call_digest for step in loop if step.is_repeat})
            fields["cwd"] = cwd
        return fields
