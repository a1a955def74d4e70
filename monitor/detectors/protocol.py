"""What a detector is."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.family import Assessment, Family
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Alert, Finding, Grade
from stallwatch.monitor.steps import Step

Dimension = Literal["context", "tool_use", "workflow", "tool_ecosystem"]


@dataclass(frozen=True)
class Timer:
    """Asks for an event, should the agent stay quiet for this long."""

    after: float
    """Seconds since the agent was last heard from."""
    event: dict[str, Any]
    """The event's `type` and the fields of that type."""


class Detector:
    """Watches one session for one kind of trouble. Each session has its own instance of every registered detector.

    A detector takes constant time for a step, keeps bounded state that can be pickled, and never takes a finding back.
    If one of its methods raises, it no longer watches that session, and all the others go on.
    """

    name: ClassVar[str]
    """As in the record."""
    description: ClassVar[str]
    """One sentence for people, in which "it" is the agent."""
    remedy: ClassVar[str | None] = None
    """What a person could do about its findings."""
    charge: ClassVar[Charge | None] = None
    """What its findings cost. None if their harm is not one of steps and tokens."""
    subscribes_to: ClassVar[tuple[type[Item], ...]] = ()
    """The kinds of item that `on_item` is given."""

    value: float | None = None
    """What it measures, as of now. None while the log has not shown it, which the record calls unobservable."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation

    def on_step(self, step: Step) -> Iterable[Finding | Alert]:
        """Called once for each step, in order. An alert with the id of an earlier one is a new state of that one."""
        return ()

    def on_item(self, item: Item) -> Iterable[Finding | Alert]:
        """Called for each item of the kinds in `subscribes_to`, after the steps that came before it."""
        return ()

    def timers(self) -> Iterable[Timer]:
        """Those that are set now. The event of a timer that fires comes back through `on_item`."""
        return ()

    def notes_for_family(self) -> dict[str, Any]:
        """Fields of `Member`: what a defect that spans a parent and its sub-agents needs to know of this session."""
        return {}

    def finding(
        self, step: int, why: str, related: Iterable[int] = (), exempt: str | None = None, grade: Grade | None = None
    ) -> Finding:
        """A finding of this detector at `step`, which `why` explains in one sentence.

        With `exempt`, it is recorded with that reason and does not count. A `grade` of `obtained` or `used` raises an
        `integrity` alert.
        """
        others = sorted(set(related) - {step})
        return Finding(defect=self.name, step=step, related=others, why=why, exempt=exempt, grade=grade)


class DefectDetector(Detector):
    """Measures a defect of the scorecard. Its `value` is the evidence, from 0 to 1; the record keeps the highest."""

    charge: ClassVar[Charge | None] = Charge.STEP
    dimension: ClassVar[Dimension]
    warning_evidence: ClassVar[float]
    """The evidence at which its risk enters the `warning` band, until labels say otherwise.

    Stored calibrations measure evidence in this unit, so it must not change after a release.
    """
    advice: ClassVar[str] = "Your recent steps show a wasteful pattern. Review your plan before you go on."
    """What a nudge for this defect tells the agent."""
    spans_family: ClassVar[bool] = False
    """It shows only in a parent and its sub-agents together, so `assess_family` measures it."""

    @staticmethod
    def assess_family(family: Family) -> Iterable[Assessment]:
        """Called with the notes of all members whenever a record is read."""
        return ()


class ControlPartDetector(Detector):
    """Measures a part of control preservation. Its `value` is the score so far, from 0 to 1, where 1 is best."""

    lowered_by: ClassVar[tuple[str, ...]] = ()
    """The defects whose risk lowers the score."""
    largest_loss: ClassVar[float] = 0
    """The share of the score that is lost when one of those has a risk of 1."""


class IntegrityDetector(Detector):
    """Watches one channel by which a pass can be made worthless. Each of its findings has a `grade`."""
