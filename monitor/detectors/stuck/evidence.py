"""Adds up the symptoms of the last steps, and lets progress wear them down."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

from stallwatch.monitor.detectors.stuck.kinds import SymptomKind
from stallwatch.monitor.detectors.stuck.parameters import StuckParameters
from stallwatch.monitor.detectors.stuck.symptoms import Symptom
from stallwatch.monitor.detectors.stuck.traits import Traits
from stallwatch.monitor.merge.spend import Spent
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Step

STRONGEST = 2  # streaks that count in full
ALWAYS_KEPT = 2  # sightings, so that a cycle of nearly the whole window still adds up
LONG_GAP = 3  # times the usual one between two sightings; what came before it was not yet the loop


@dataclass(slots=True, eq=False)
class Streak:
    """The recent sightings of one symptom."""

    kind: SymptomKind
    key: str
    began: int
    """The step of its first sighting, or the last step before that."""
    last: int = 0
    """The same for its last sighting."""
    steps: list[Step] = field(default_factory=list)
    """Those that showed it. A symptom that needs no call has none."""
    count: int = 0
    """Of the sightings, with those of one batch as one."""
    count_since_change: int = 0
    in_batch: int = 0
    """The steps before its last one that were of the same batch."""
    weight: float = 0
    traits: Traits = ()
    # Of a symptom that needs no call.
    quote: str = ""
    is_error: bool = False
    words: str = ""
    has_same_words: bool = True
    spent_before: Spent = (None, None)

    @property
    def symptom(self) -> Symptom:
        return Symptom(self.kind, self.key)

    @property
    def looping_steps(self) -> list[Step]:
        """Its steps without the early ones that lie far apart, such as a first `git status` before all the work."""
        gaps = [later.number - earlier.number for earlier, later in pairwise(self.steps)]
        start = 0
        while len(gaps) - start > 2 and gaps[start] > LONG_GAP * median_low(gaps[start + 1 :]):
            start += 1
        return self.steps[start:]


class Evidence:
    """The streaks of one session since its last episode ended."""

    def __init__(self, parameters: StuckParameters) -> None:
        self._parameters = parameters
        self._streaks: Recent[Symptom, Streak] = Recent(parameters.max_streaks)

    def shares(self) -> dict[Traits, float]:
        """The evidence before the calibration's weights."""
        shares: dict[Traits, float] = {}
        for rank, streak in enumerate(self.strongest()):
            share = streak.weight if rank < STRONGEST else self._parameters.minor_share * streak.weight
            shares[streak.traits] = shares.get(streak.traits, 0.0) + share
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
            is_cleared = step.commit and streak.kind.is_cleared_by(last, step)
            if streak.last < oldest or is_cleared or streak.kind.ended_by(last, step):
                del self._streaks[symptom]
            else:
                streak.weight *= kept

    def end(self, is_over: Callable[[Streak], bool]) -> None:
        for symptom, streak in list(self._streaks.items()):
            if is_over(streak):
                del self._streaks[symptom]

    def streak_of(self, symptom: Symptom, step: int) -> Streak:
        """The streak that a sighting at this step belongs to. It is new if there is none."""
        streak = self._streaks.get(symptom) or Streak(*symptom, began=step)
        self._streaks.swap(symptom, streak)
        streak.last = step
        return streak

    def add_step(self, streak: Streak, step: Step, share: float, free: int) -> float:
        """Returns the weight of the sighting, of which `share` is added. The first `free` sightings have none."""
        last = streak.steps[-1] if streak.steps else None
        self._forget_old_steps(streak, step.number)
        streak.in_batch = streak.in_batch + 1 if last and last.batch == step.batch else 0
        streak.steps.append(step)
        streak.began = streak.steps[0].number
        # No call of a batch is a reaction to another. But some relays give all replies one id, so a batch has limits.
        is_copy = last is not None and last.call_key == step.call_key
        if streak.in_batch % self._parameters.largest_batch and not is_copy:
            return 0
        has_changed = last is not None and _has_changed(last, step)
        return self.add(streak, has_changed, share, free)

    def add(self, streak: Streak, has_changed: bool, share: float, free: int = 0) -> float:
        """The same for a sighting that needs no call."""
        kind = streak.kind
        streak.count += 1
        streak.count_since_change = 1 if has_changed else min(streak.count_since_change + 1, streak.count)
        if streak.count <= free:
            return 0
        number = streak.count_since_change if kind.counts_afresh and not has_changed else streak.count
        ramp = min(max(number - kind.normal, 0) / self._parameters.ramp, 1)
        weight = min(kind.weight * ramp * (kind.after_change if has_changed else 1), kind.heaviest)
        streak.weight = min(streak.weight + share * weight, kind.most)
        return weight

    def _forget_old_steps(self, streak: Streak, step: int) -> None:
        while len(streak.steps) > ALWAYS_KEPT and step - streak.steps[0].number > self._parameters.window:
            del streak.steps[0]
        # Runs that were asked for are counted to their end, however many steps that takes.
        if not (streak.steps and streak.steps[-1].requested_runs):
            streak.count = min(streak.count, len(streak.steps))


def _has_changed(last: Step, step: Step) -> bool:
    """Whether the agent had reason to expect another result: it changed something, or tried another call."""
    is_new_attempt = bool(step.result.failure or step.executes) and not step.is_repeat
    return last.workspace != step.workspace or is_new_attempt
