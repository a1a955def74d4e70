"""What a detector is, and what it is shown."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from stallwatch.monitor.events import Envelope, Event
from stallwatch.monitor.operations import Action
from stallwatch.monitor.pairing import Pair
from stallwatch.monitor.record import Finding, Grade
from stallwatch.monitor.scorecard import words
from stallwatch.monitor.scorecard.conversation import Conversation, tokens_of
from stallwatch.monitor.steps import Step
from stallwatch.monitor.stuck.excuses import Excuse

WINDOW = 30  # steps over which evidence is kept
_FEEDBACK = re.compile(r"(?i)\buser (?:said|provided|feedback)|following (?:reason|feedback)")


@dataclass
class Observation:
    """A step with all its text. Detectors may keep the step, but not this."""

    step: Step
    pair: Pair
    excuse: Excuse
    asked_runs: int
    """How often the person asked for something to be run."""
    stuck: str | None
    """The id of the open `stuck` alert."""
    said: set[int]
    """The rare words of the agent's messages since the last step."""

    @property
    def action(self) -> Action:
        return self.pair.action

    @cached_property
    def tokens(self) -> int:
        """Of the result."""
        return tokens_of((self.pair.result and self.pair.result.size) or len(self.pair.output))

    @property
    def refused(self) -> bool:
        """By a person, a rule or the harness, so that nothing was run."""
        return self.step.result.status in ("blocked", "declined", "cancelled")

    @property
    def redirected(self) -> bool:
        """A person declined it, and said what to do instead."""
        return self.step.result.status == "declined" and bool(_FEEDBACK.search(self.pair.output[:600]))

    @cached_property
    def arguments(self) -> str:
        return " ".join(_texts(self.pair.call.args))

    @cached_property
    def named(self) -> set[int]:
        """The rare words of the call."""
        return words.rare(self.arguments)

    @cached_property
    def told(self) -> set[int]:
        return self.named | self.said

    @cached_property
    def files(self) -> set[int]:
        """The same of just its targets' names."""
        return words.rare(" ".join(path.rpartition("/")[2] for path in self.step.targets))

    @cached_property
    def places(self) -> set[str]:
        """Its targets, and their folders."""
        return {*self.step.targets, *map(posixpath.dirname, self.step.targets)}

    @cached_property
    def shown(self) -> set[int]:
        """The rare words of the result."""
        return words.rare(self.pair.output)


class Detector:
    """Takes constant time for a step, keeps bounded state, and never goes back on a finding."""

    name: ClassVar[str]
    hears: ClassVar[tuple[type[Envelope], ...]] = (Envelope,)
    """The kinds of event that `hear` is given."""
    value: float | None = None
    """A defect's evidence now, or a part of control so far, in [0, 1]. None while the log has not shown it."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation

    def observe(self, seen: Observation) -> Iterable[Finding]:
        return ()

    def hear(self, event: Event) -> Iterable[Finding]:
        """An event, after the steps that it sealed. A prompt or interruption comes once, whichever origins tell it."""
        return ()

    def conclude(self, closing: str) -> Iterable[Finding]:
        """The agent has ended its turn with these words."""
        return ()

    def for_family(self) -> dict[str, Any]:
        """Fields of `Member`."""
        return {}

    def finding(
        self, step: int, why: str, related: Iterable[int] = (), exempt: str | None = None, grade: Grade | None = None
    ) -> Finding:
        others = sorted(set(related) - {step})
        return Finding(defect=self.name, step=step, related=others, why=why, exempt=exempt, grade=grade)


def excuse_for(seen: Observation, conversation: Conversation) -> str | None:
    """Why doing this again is right, however often."""
    if conversation.watching.exempts_call(seen.step.tool, seen.step.subject):
        return "exempt in the settings"
    return "polling" if seen.excuse in (Excuse.PACED, Excuse.POLLING) else None


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield str(value)
