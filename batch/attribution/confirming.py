"""The test of an effect on replays that had no part in choosing it.

On outcomes of 0 and 1, the test is Fisher's and the interval Newcombe's. On fractions, they are a permutation test and
Gaffke's bounds. Where both a lead and the search may be tested, each has half of the 5% chance of a false finding. The
search divides its share among its candidates by Benjamini and Hochberg's method.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from stallwatch.batch import stats
from stallwatch.batch.attribution.protocol import Arm
from stallwatch.batch.attribution.replays import Replay, Replayer, Samples
from stallwatch.batch.attribution.result import Test
from stallwatch.batch.attribution.search import Candidate
from stallwatch.batch.runs.trajectory import Trajectory

CAUTIOUS_BELOW = 10  # outcomes a side


@dataclass
class Tested:
    """A candidate's test, with the figures that follow from it."""

    test: Test
    effect: float
    interval: stats.Interval
    q: float = 1

    @property
    def is_significant(self) -> bool:
        return self.q <= stats.LEVEL


def confirm(
    trajectory: Trajectory, replayer: Replayer, candidates: Sequence[Candidate], each_side: int, share: float
) -> dict[Candidate, Tested]:
    """Each candidate has replays of its own, so the tests are independent. Sides take turns, in case a model drifts.

    Together the tests may spend that `share` of the chance of error.
    """
    draws = [(arm, _purpose(candidate)) for candidate in candidates for arm in candidate.arms(trajectory)]
    fresh: dict[str, Samples] = defaultdict(Samples)
    for (arm, purpose), replay in replayer.draw(draws * each_side):
        fresh[purpose].add(arm, replay)
    tested = {}
    for candidate in candidates:
        if done := compare(fresh[_purpose(candidate)], *candidate.arms(trajectory)):
            tested[candidate] = done
    # A candidate whose replays all failed still counts as a test.
    p_values = [done.test.p for done in tested.values()] + [1] * (len(candidates) - len(tested))
    for done, q in zip(tested.values(), stats.q_values(p_values), strict=False):
        done.q = min(1, q / share)
    return tested


def _purpose(candidate: Candidate) -> str:
    """It is part of each cached replay's key."""
    action = candidate.alternative.action.key if candidate.alternative else None
    return f"confirm {candidate.step} {action}"


def compare(samples: Samples, first: Arm, second: Arm) -> Tested | None:
    """None if a side has no outcome."""
    before = samples.outcomes(first)
    after = samples.outcomes(second)
    if not (before and after):
        return None
    test = Test(replays=(len(before), len(after)), means=(fmean(before), fmean(after)), p=stats.p_value(before, after))
    least_before, most_before = with_failures(samples[first])
    least_after, most_after = with_failures(samples[second])
    if least_before < most_before or least_after < most_after:
        test.with_failures = round(least_after - most_before, 4), round(most_after - least_before, 4)
    interval = stats.difference_interval(before, after, cautious=min(test.replays) < CAUTIOUS_BELOW)
    return Tested(test, fmean(after) - fmean(before), interval)


def with_failures(replays: Sequence[Replay]) -> stats.Interval:
    """The mean if every failed replay had given 0, and if every one had given 1."""
    low, high = (fmean(guess if one.outcome is None else one.outcome for one in replays) for guess in (0, 1))
    return low, high
