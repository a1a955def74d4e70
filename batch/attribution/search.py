"""Spends the first part of the budget on finding the few effects that are worth a test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np

from stallwatch.batch.attribution.alternatives import Alternative, did_well, unopened
from stallwatch.batch.attribution.budget import CONFIRMING_SHARE, FEWEST_REPLAYS, ReplayBudget
from stallwatch.batch.attribution.curve import LEVELS, Curve, log_likelihood
from stallwatch.batch.attribution.power import FEWEST_A_SIDE, LARGEST_VARIANCE, power
from stallwatch.batch.attribution.protocol import Arm
from stallwatch.batch.attribution.replays import Replayer, Samples
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.batch.stats import LEVEL

ROUND = 8  # replays between two looks at the results
AT_EACH_END = 10
MOST_ROUNDS = 50
MOST_CANDIDATES = 3
SURE = 0.99
WORTH_A_TEST = 0.25  # expected findings; each test also thins the others, and may err
LEAST_GAIN = 0.1
HOPELESS = 0.01  # the chance below which an alternative is tried no more
PROMISING = 0.4  # the chance above which it is tried twice in a round
PLACED = 0.95  # the chance from which a jump counts as placed
THIN_SHARE = 0.45  # of the replays for exploring, which the first pass may take
REPLAYS_FOR_AN_END = 24  # of the budget, for each further replay at both ends
_GOLDEN_RATIO = 0.618034  # its multiples spread evenly, however few are taken
HOPE = {"user": 0.3, "oracle": 0.15, "replay": 0.15, "output": 0.1}
"""The prior probability that an alternative helps, by its source."""

Branch = Literal["observational", "intervention"]


@dataclass(frozen=True)
class Candidate:
    """An effect that may be worth a test: a step's δ or, with an alternative, its θ."""

    step: int
    alternative: Alternative | None
    chance: float
    """That the effect is there."""
    effect: float
    """Its size, if it is."""

    def arms(self, trajectory: Trajectory) -> tuple[Arm, Arm]:
        """The effect is the second's mean less the first's. For θ both are forced, so only the action differs."""
        if self.alternative:
            return Arm(self.step - 1, trajectory.steps[self.step - 1].call), self.alternative.arm
        return Arm(self.step - 1), Arm(self.step)


def fitted(prefixes: range, samples: Samples) -> Curve:
    return Curve.fit([samples.outcomes(Arm(prefix)) for prefix in prefixes], skipped=prefixes.start)


def branch(trajectory: Trajectory, samples: Samples, step: int) -> Branch | None:
    """Whether the agent was seen to choose at this step. A single replay can only be compared with the log."""
    replays = [replay for replay in samples.get(Arm(step - 1), ()) if replay.error is None]
    groups = {replay.actions[0].group if replay.actions else () for replay in replays}
    if len(replays) == 1 and replays[0].actions:
        groups.add(trajectory.steps[step - 1].call.group)
    if not groups:
        return None
    return "observational" if len(groups) > 1 else "intervention"


class EffectSearch:
    """The exploring part of an attribution. Call `explore`, and then `candidates`.

    It divides what is left of the budget, and learns from the replays that came before it.
    """

    def __init__(
        self,
        trajectory: Trajectory,
        replayer: Replayer,
        budget: ReplayBudget,
        asked: Sequence[Alternative],
        gold: Sequence[str],
    ) -> None:
        self.tried: dict[Arm, Alternative] = {}
        self._trajectory = trajectory
        self._replayer = replayer
        self._samples = replayer.samples
        self._steps = budget.aim.steps(trajectory)
        self._prefixes = budget.aim.prefixes(trajectory)
        self._budget = max(min(budget.replays, FEWEST_REPLAYS), budget.likely_replays(trajectory)) - replayer.used
        self._asked = list(dict.fromkeys(asked))
        self._unopened = unopened(trajectory, gold)
        least, self._share = _exploring_shares(self._budget, has_pinned=any(one.step for one in asked))
        gone = replayer.spent if replayer.used else 0
        self._least = gone + (1 - gone) * least
        self._most = gone + (1 - gone) * self._share

    def explore(self) -> None:
        self._draw(self._thin_pass())
        while self._replayer.spent < self._most and not self._replayer.stopped:
            curve = fitted(self._prefixes, self._samples)
            trials = self._trials(curve)
            if self._replayer.spent >= self._least and self._is_settled(curve, trials):
                return
            size = max(ROUND, self._budget // MOST_ROUNDS)
            chosen = _most_hopeful(trials, round(size * self._share_of_trials(curve, trials)))
            self.tried |= {alternative.arm: alternative for alternative in chosen}
            if not self._draw([*(one.arm for one in chosen), *self._telling_prefixes(curve, size - len(chosen))]):
                return

    def candidates(self, replays: int, confirmed: Sequence[int]) -> list[Candidate]:
        """What the user asked for, and as many others as raise the number of findings to be expected."""
        curve = fitted(self._prefixes, self._samples)
        trials = self._trials(curve)
        chosen = []
        for asked in self._asked:
            own = [one for one in trials if one.alternative and one.alternative.action == asked.action]
            if asked.step:
                chosen.append(Candidate(asked.step, asked, chance=0.5, effect=0.5))
            elif own:
                chosen.append(max(own, key=_promise))
        jumps = [jump for jump in self._jumps(curve) if jump.step not in confirmed]
        others = [*jumps, *(one for one in trials if one.alternative in self.tried.values())]
        others = [
            one for one in others if all(one.arms(self._trajectory) != taken.arms(self._trajectory) for taken in chosen)
        ]
        for other in sorted(others, key=_promise, reverse=True)[:MOST_CANDIDATES]:
            gain = _expected_findings([*chosen, other], replays, curve) - _expected_findings(chosen, replays, curve)
            if not chosen or gain > WORTH_A_TEST:
                chosen.append(other)
        return chosen[: replays // (2 * FEWEST_A_SIDE)]

    def _draw(self, arms: Sequence[Arm]) -> bool:
        for_a_test = 2 * FEWEST_A_SIDE if self._share < 1 else 0
        return bool(self._replayer.draw([(arm, "explore") for arm in arms], until=self._most, keep=for_a_test))

    def _thin_pass(self) -> list[Arm]:
        """Two replays show whether the policy varies. The slowest, from the start, come first and set the timeout."""
        room = max(1, int(self._budget * self._share * THIN_SHARE))
        first = self._prefixes[0]
        last = self._prefixes[-1]
        spaced = np.linspace(first, last, min(len(self._prefixes), max(2, room))).round().astype(int).tolist()
        # In an order that is even wherever a budget of time or money ends it.
        spaced.sort(key=lambda prefix: (prefix not in (first, last), prefix * _GOLDEN_RATIO % 1))
        passes = 2 if room >= 2 * len(self._prefixes) else 1
        # The ends get more: they show the sum of all δ, and have no neighbours to tell of a jump beside them.
        ends = [Arm(first), Arm(last)] * min(AT_EACH_END, self._budget // REPLAYS_FOR_AN_END)
        return ends + [Arm(prefix) for prefix in spaced] * passes

    def _telling_prefixes(self, curve: Curve, count: int) -> Iterator[Arm]:
        """Those whose value is least certain, beside steps that may be jumps."""
        stakes = np.pad(curve.jump_chance * np.abs(curve.jump), 1)
        scores = np.sqrt(stakes[:-1] + stakes[1:]) * curve.variance / (curve.mean * (1 - curve.mean) + 0.01)
        scores *= [self._reliability(Arm(prefix)) for prefix in range(len(scores))]
        scores[: self._prefixes.start] = -1
        taken = np.zeros(len(scores))
        for _ in range(count):
            prefix = int(np.argmax(scores / (1 + taken / 2)))
            taken[prefix] += 1
            yield Arm(prefix)

    def _reliability(self, arm: Arm) -> float:
        """A prefix whose replays fail stays uncertain, and would otherwise draw the whole budget."""
        return ((len(self._samples.outcomes(arm)) + 1) / (len(self._samples.get(arm, ())) + 1)) ** 3

    def _jumps(self, curve: Curve) -> Iterator[Candidate]:
        for step in self._steps:
            sides = Arm(step - 1), Arm(step)
            if all(self._samples.outcomes(arm) or arm not in self._samples for arm in sides):
                yield Candidate(step, None, float(curve.jump_chance[step - 1]), float(curve.jump[step - 1]))

    def _trials(self, curve: Curve) -> list[Candidate]:
        """The alternatives that could help: the user's that name no step, and ours where the policy is fixed."""
        values = curve.mean.tolist()
        fixed = [step for step in self._steps if branch(self._trajectory, self._samples, step) == "intervention"]
        good = did_well(self._trajectory, self._samples, values) if fixed else []
        ours = [Alternative(step, action, "replay") for action in good for step in fixed]
        ours += [one for one in self._unopened if one.step in fixed]
        theirs = [Alternative(step, one.action) for one in self._asked if not one.step for step in self._steps]
        pinned = {one.arm for one in self._asked if one.step}
        by_arm = {one.arm: one for one in [*ours, *self.tried.values(), *theirs]}
        trials = []
        evidence = cache(partial(_evidence, curve))  # most have no outcomes yet
        for arm, one in by_arm.items():
            has_room = one.source == "user" or values[arm.prefix] < 1 - 2 * LEAST_GAIN
            if has_room and arm not in pinned and one.action != self._trajectory.steps[arm.prefix].call:
                trials.append(self._weighed(one, *evidence(arm.prefix, *self._samples.outcomes(arm))))
        return trials

    def _weighed(self, alternative: Alternative, odds: float, gain: float) -> Candidate:
        hope = HOPE[alternative.source] / (1 + alternative.rank / 2)
        chance = 1 - (1 - hope) / (1 - hope + hope * odds)
        return Candidate(alternative.arm.prefix + 1, alternative, chance * self._reliability(alternative.arm), gain)

    def _share_of_trials(self, curve: Curve, trials: Sequence[Candidate]) -> float:
        """Trials get what the curve does not need: most of a round, unless a jump is there and has yet to be placed.

        Where few steps have any, two replays may have agreed by chance, and the policy is not fixed at all.
        """
        unplaced = float((curve.jump_chance * np.abs(curve.jump))[curve.jump_chance < PLACED].sum())
        reach = len({one.step for one in trials}) / len(self._steps)
        largest_share = np.interp(reach, [0, 0.8], [0.25, 0.875])
        return float(np.interp(unplaced, [0.1, 0.3], [largest_share, 0]))

    def _is_settled(self, curve: Curve, trials: Sequence[Candidate]) -> bool:
        chances = [one.chance for one in [*self._jumps(curve), *trials]]
        has_answer = any(one.step for one in self._asked) or max(chances, default=0) >= SURE
        return has_answer and sum(chance for chance in curve.jump_chance if chance < SURE) < 0.5


def _exploring_shares(budget: int, has_pinned: bool) -> tuple[float, float]:
    """The least and the most of the budget that exploring takes. It passes the first only while it is unsure."""
    least, most = (0.25, 0.5) if has_pinned else (0.5, 1 - CONFIRMING_SHARE)
    for_a_test = 2 * FEWEST_A_SIDE
    if budget * (1 - most) >= for_a_test:
        return least, most
    share = 1 - for_a_test / budget if budget > 2 * for_a_test else 1
    return share, share


def _evidence(curve: Curve, prefix: int, *outcomes: float) -> tuple[float, float]:
    """An alternative changes nothing, or lifts the value to any higher level. The odds for the latter, and its gain."""
    value = float(curve.belief[prefix] @ LEVELS)
    logs = log_likelihood(outcomes, curve.spread)
    likelihood = np.exp(logs - logs.max()) + 1e-300
    higher = min(value + LEAST_GAIN, 1) <= LEVELS
    odds = likelihood[higher].mean() / (likelihood @ curve.belief[prefix])
    return float(odds), float(np.average(LEVELS[higher], weights=likelihood[higher])) - value


def _promise(candidate: Candidate) -> float:
    return candidate.chance * abs(candidate.effect)


def _most_hopeful(trials: Sequence[Candidate], count: int) -> list[Alternative]:
    undecided = [trial for trial in trials if HOPELESS < trial.chance < SURE]
    chosen = []
    for trial in sorted(undecided, key=_promise, reverse=True):
        if trial.alternative:
            times = 2 if trial.chance > PROMISING else 1
            chosen += [trial.alternative] * times
    return chosen[:count]


def _expected_findings(candidates: Sequence[Candidate], replays: int, curve: Curve) -> float:
    each_side = replays // (2 * max(1, len(candidates)))
    if each_side < FEWEST_A_SIDE:
        return 0
    # Benjamini and Hochberg's threshold grows with the share of the candidates that are real.
    level = LEVEL * max(1, sum(one.chance for one in candidates)) / max(1, len(candidates))
    return sum(one.chance * power(one.effect, each_side, curve.spread * LARGEST_VARIANCE, level) for one in candidates)
