"""One condition on its way up a rule's ladder."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from stallwatch.monitor.policy import texts
from stallwatch.monitor.policy.rules import FINISHED, PolicyRule, Rung
from stallwatch.monitor.record import STUCK
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import counted

REMEMBERED_STEPS = 48


@dataclass
class Escalation:
    """An alert, a defect or a finding that a rule covers, and how far its ladder has been climbed."""

    kind: str
    """The alert's kind, or `defect`, `finding` or `finished`."""
    name: str | None
    """The alert's `pattern`, or the name of the defect or finding."""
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
    carrier: str | None = None
    """The session that has the alert and notifies, where a sum over several sessions is over its budget."""
    until: float = math.inf
    """When the condition ends by itself, as a daily budget's does."""

    @property
    def is_of_an_alert(self) -> bool:
        """Of one that this session has."""
        return self.kind not in ("defect", "finding", FINISHED) and not self.carrier

    @property
    def is_loop(self) -> bool:
        return self.kind == STUCK

    @property
    def is_lasting(self) -> bool:
        """The condition goes on with each step, where the others are about something that happened once."""
        return self.is_loop or self.kind == "budget"

    @property
    def is_at_the_top(self) -> bool:
        return self.next_rung >= len(self.rule.ladder)

    def on_step(self, step: Step, now: float, continues_loop: bool, is_warned: bool) -> None:
        """Counts the step towards the next rung, unless the agent is not `is_warned` by the last one yet."""
        if self.is_loop:
            if not continues_loop:
                return
            self.loop = {number for number in (*self.loop, step.number) if step.number - number < REMEMBERED_STEPS}
        if self.is_lasting or self.next_rung:
            self.last_shown = now
        # No call of a batch is a reaction to another.
        if is_warned and step.batch != self.last_batch:
            self.steps_waited += 1
            self.last_batch = step.batch

    def on_empty_reply(self, now: float, is_warned: bool) -> None:
        """A reply without a call counts as a step, since an agent can loop and spend without any."""
        if self.is_lasting:
            self.last_shown = now
            if is_warned:
                self.steps_waited += 1

    def on_issued(self, rung: int) -> None:
        self.next_rung = rung + 1
        self.steps_waited = 0

    def begin_again(self, after: int = 0) -> None:
        """Goes back to the first rung that is meant for the agent, since people have been told."""
        ladder = self.rule.ladder
        self.next_rung = next((number for number, rung in enumerate(ladder) if rung.action != "notify"), len(ladder))
        self.steps_waited = -after

    def change_rule(self, rule: PolicyRule, is_halted: bool) -> None:
        self.rule = rule
        if is_halted:
            self.next_rung = len(rule.ladder)
        elif self.next_rung:
            self.begin_again()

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
