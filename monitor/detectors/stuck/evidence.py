"""Adds up the symptoms of the last steps, and lets progress wear them down."""

from dataclasses import dataclass, field

from stallwatch.monitor.detectors.stuck.kinds import SymptomKind
from stallwatch.monitor.detectors.stuck.parameters import StuckParameters
from stallwatch.monitor.detectors.stuck.symptoms import Symptom
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Step


@dataclass(slots=True)
class Streak:
    """The recent sightings of one symptom."""

    kind: SymptomKind
    key: str
    steps: list[Step] = field(default_factory=list)
    """For a symptom that needs no call, the last step before each sighting, if there was one."""
    count: int = 0
    count_since_change: int = 0
    weight: float = 0
    quote: str = ""
    """For a symptom that needs no call, what was said."""


class Evidence:
    """The streaks of one session since its last episode ended."""

    def __init__(self, parameters: StuckParameters) -> None:
        self._parameters = parameters
        self._streaks: Recent[Symptom, Streak] = Recent(parameters.max_streaks)

    def shares(self) -> dict[str, float]:
        """The evidence by pattern, before the calibration's weights."""
        shares: dict[str, float] = {}
        for rank, streak in enumerate(self.strongest()):
            share = streak.weight if rank < 2 else self._parameters.minor_share * streak.weight
            shares[streak.kind.name] = shares.get(streak.kind.name, 0.0) + share
        return shares

    def strongest(self) -> list[Streak]:
        """Those that have any weight, the heaviest first."""
        weighty = (streak for streak in self._streaks.values() if streak.weight)
        return sorted(weighty, key=lambda streak: -streak.weight)

    def wear_down(self, step: Step) -> None:
        kept = self._parameters.kept_after[step.progress]
        oldest = step.number - self._parameters.window
        for symptom, streak in list(self._streaks.items()):
            last = streak.steps[-1] if streak.steps else step
            if last.number < oldest or streak.kind.ended_by(last, step):
                del self._streaks[symptom]
            else:
                streak.weight *= kept

    def add(self, symptom: Symptom, step: Step | None, share: float = 1, free: int = 0, quote: str = "") -> float:
        """Returns the weight that it has added. The first `free` sightings add none, and the rest a `share` of it."""
        streak = self._streaks.get(symptom) or Streak(*symptom)
        self._streaks.swap(symptom, streak)
        last = streak.steps[-1] if streak.steps else None
        if step and last and last is not step and last.batch == step.batch and not quote:
            return 0  # no call of a batch is a reaction to another
        if step:
            self._note_step(streak, step)
        streak.count += 1
        streak.quote = quote
        weight = _weigh_sighting(streak, has_changed=bool(step and last and _has_changed(last, step)))
        if streak.count <= free:
            return 0
        streak.weight += share * weight
        return share * weight

    def _note_step(self, streak: Streak, step: Step) -> None:
        recent = [earlier for earlier in streak.steps if step.number - earlier.number <= self._parameters.window]
        streak.count -= len(streak.steps) - len(recent)
        if not recent or recent[-1] is not step:
            recent.append(step)
        streak.steps = recent


def _has_changed(last: Step, step: Step) -> bool:
    """Whether the agent had reason to expect another result: it changed something, or tried another call."""
    is_new_attempt = bool(step.result.failure or step.executes) and not step.is_repeat
    return last.workspace != step.workspace or is_new_attempt


def _weigh_sighting(streak: Streak, has_changed: bool) -> float:
    kind = streak.kind
    if has_changed:
        streak.count_since_change = 1
        weights, number = kind.after_change, streak.count
    else:
        streak.count_since_change = min(streak.count_since_change + 1, streak.count)
        weights = kind.unchanged
        number = streak.count_since_change if kind.counts_afresh else streak.count
    return weights[min(number, len(weights)) - 1]
