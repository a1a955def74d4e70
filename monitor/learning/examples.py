"""A label or an outcome, with what was known of the session at the time."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from stallwatch.monitor import events
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.labels import with_final_labels
from stallwatch.monitor.record import Basis
from stallwatch.monitor.risk.calibration import FAILURE, PRIORS
from stallwatch.monitor.risk.features import Features
from stallwatch.monitor.session import Session
from stallwatch.monitor.text import digest

# An outcome is learnt at these steps and the last. Each counts the same in every session: sharing a fixed weight among
# a session's steps would let short sessions, which pass more often, speak for the early steps of long ones.
CHECKPOINTS = frozenset((2, 5, 10, 15, 20, 30, 45, 70, 100, 150, 250, 400))
CHECKPOINT_WEIGHT = 1 / 7
HEAVIEST = 20


class TrainingExample(BaseModel, frozen=True):
    v: Literal[1] = 1
    target: str
    subject: str
    """A digest of the session and step. A later lesson on the same replaces this one."""
    label: bool
    basis: Basis
    rows: list[Features]
    """The last is the one at the time of the label."""
    weight: float = 1
    nearest: float | None = None
    """How near to `stuck` the session came, if it is a healthy one."""
    number: int = 0
    """Counts a target's lessons."""
    forecast: float = 0.5
    """What the calibration in use said before it was learnt."""

    @property
    def row_weight(self) -> float:
        return CHECKPOINT_WEIGHT if self.target == FAILURE else 1


def subject_of(session: str, step: int | None = None) -> str:
    return digest(session, str(step or ""))


def overruled_subjects(history: Iterable[events.Event], verdict: events.Label) -> set[str]:
    """The subjects of the session's earlier labels that this one contradicts or takes back."""
    earlier = (event for event in history if isinstance(event, events.Label) and event.target == verdict.target)
    return {subject_of(label.session, label.step) for label in earlier if _overrules(verdict, label)}


def _overrules(verdict: events.Label, earlier: events.Label) -> bool:
    if verdict.label is earlier.label:
        return False
    if verdict.step == earlier.step or (verdict.step is None and verdict.label is None):
        return True
    # A label without a step is given to each alert. It says nothing of a defect's single findings.
    return verdict.target not in DEFECTS and None in (verdict.step, earlier.step)


def example_from(
    history: Iterable[events.Event], verdict: events.Label, watching: EngineConfig, evidence: float | None = None
) -> TrainingExample | None:
    """None if there is nothing to learn. `evidence` is for a defect that only the session's family shows."""
    if verdict.label is None:
        return None
    session, rows, target = Session(verdict.session, watching, PRIORS), [], verdict.target
    is_stuck = False
    for event in with_final_labels(history):
        update = session.apply(event)
        if isinstance(event, events.Label) and event.target == "stuck":
            is_stuck = bool(event.label)
        for step in update.steps:
            if target == FAILURE and step.number in CHECKPOINTS:
                rows.append(session.risks.features(target))
            elif step.number == verdict.step:
                rows = [session.risks.features(target, evidence, now=True)]
        # Some findings are made long after their step, and some alerts between two steps.
        named = [(f.defect, f.step) for f in update.findings] + [(a.kind, a.step) for a in update.alerts if not a.label]
        if (target, verdict.step) in named and not isinstance(event, events.Label):
            rows = [session.risks.features(target, evidence, now=True)]
            break
    if verdict.step is None:
        rows.append(session.risks.features(target, evidence))
    if not (session.steps and rows and rows[-1]):
        return None
    return TrainingExample(
        target=target,
        subject=subject_of(verdict.session, verdict.step),
        label=verdict.label,
        basis="outcomes" if target == FAILURE else verdict.source or "people",
        rows=[{name: round(value, 4) for name, value in row.items()} for row in rows if row],
        weight=min(HEAVIEST, 1 / (verdict.chance or 1)),
        nearest=session.conversation.stuck.closest_call
        if target == FAILURE and not (verdict.label or is_stuck)
        else None,
    )
