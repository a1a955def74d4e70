"""Tests a lead: a step that the evidence or the bisection suspects.

A lead comes from the log and the files, and from no replay. So it can be tested at once, without a search. Among
several, a few replays choose one, and fresh replays test that. The test looks at its replays up to three times, and
each look has its own share of the chance of error, so stopping early adds no false findings.

An effect that ends the test early tends to be overstated a little.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from stallwatch.batch.attribution.budget import CHOOSING_SHARE, LeadPlan
from stallwatch.batch.attribution.confirming import Tested, compare
from stallwatch.batch.attribution.curve import Floats
from stallwatch.batch.attribution.protocol import Arm
from stallwatch.batch.attribution.replays import Replayer, Samples
from stallwatch.batch.attribution.search import Candidate

ROUND = 4  # replays between two looks, while a lead is being chosen
CHOSEN = 0.98  # the probability from which one lead is taken
LEAST_DROP = 0.2  # that the choice reckons with
FEWEST_FOR_A_LOOK = 6  # replays a side
_LEVELS = np.linspace(0.025, 0.975, 20)


class _Look(NamedTuple):
    replays: float
    """As a share of the test's."""
    error: float
    """Its share of the test's chance of error."""
    hopeless: float
    """The drop up to which the lead is given up, where a search can use the replays."""


_EARLY_LOOKS = (_Look(1 / 4, 0.05, 0), _Look(1 / 2, 0.1, 0.15))


def follow_leads(replayer: Replayer, leads: Sequence[int], plan: LeadPlan) -> dict[Candidate, Tested]:
    """The test of one lead, unless its replays gave no outcome."""
    step = _choose(replayer, leads, int(plan.replays * CHOOSING_SHARE))
    each_side = min(plan.replays - replayer.used, replayer.affordable()) // 2
    done = _test(replayer, step, each_side, plan)
    return {Candidate(step, None, chance=0.5, effect=-0.5): done} if done else {}


def _test(replayer: Replayer, step: int, each_side: int, plan: LeadPlan) -> Tested | None:
    sides = Arm(step - 1), Arm(step)
    fresh = Samples()
    early = [look for look in _EARLY_LOOKS if look.replays * each_side >= FEWEST_FOR_A_LOOK]
    last = _Look(1, 1 - sum(look.error for look in early), 0)
    drawn = 0
    done = None
    for look in (*early, last):
        more = int(look.replays * each_side) - drawn
        drawn += more
        for (arm, _), replay in replayer.draw([(arm, f"lead {step}") for arm in sides] * more):
            fresh.add(arm, replay)
        if done := compare(fresh, *sides):
            # When time or money has run out, this look is the last one too.
            done.q = min(1, done.test.p / (plan.error * (last if replayer.stopped else look).error))
            if done.is_significant or (plan.leaves_a_search and -done.effect <= look.hopeless):
                break
        if replayer.stopped:
            break
    return done


def _choose(replayer: Replayer, leads: Sequence[int], most: int) -> int:
    """Supposes that the value is level but for a drop at one lead, and replays where that tells most about which."""
    prefixes = [min(leads) - 1, *sorted(leads)]
    high, low = (levels.ravel() for levels in np.meshgrid(_LEVELS, _LEVELS))
    high, low = high[high - low >= LEAST_DROP], low[high - low >= LEAST_DROP]
    # By prefix, lead and pair of levels.
    values = np.array([[high if prefix < lead else low for lead in leads] for prefix in prefixes])
    while True:
        belief = _belief(values, [replayer.samples.outcomes(Arm(prefix)) for prefix in prefixes])
        chances = belief.sum(axis=1)
        if chances.max() >= CHOSEN or replayer.used + ROUND > most:
            break
        arms = [Arm(prefixes[place]) for place in _telling(values, belief)]
        if not replayer.draw([(arm, "explore") for arm in arms]):
            break
    return leads[int(chances.argmax())]


def _belief(values: Floats, outcomes: Sequence[Sequence[float]]) -> Floats:
    """The probability of each lead with each pair of levels. An earlier lead is likelier."""
    logs = np.zeros(values.shape[1:]) - np.log1p(np.arange(values.shape[1]) / 2)[:, None]
    for value, sample in zip(values, outcomes, strict=True):
        logs += sum(sample) * np.log(value) + (len(sample) - sum(sample)) * np.log1p(-value)
    weights = np.exp(logs - logs.max()) + 1e-300
    return np.asarray(weights / weights.sum())


def _telling(values: Floats, belief: Floats) -> list[int]:
    """The places of a round's prefixes, by the information that an outcome there has about the lead."""

    def entropy(chance: Floats) -> Floats:
        return np.asarray(entr(chance) + entr(1 - chance))

    chances = belief.sum(axis=1)
    by_lead = (values * belief).sum(axis=2) / chances
    information = entropy(by_lead @ chances) - entropy(by_lead) @ chances
    taken = np.zeros(len(values))
    places = []
    for _ in range(ROUND):
        places.append(int(np.argmax(information / (1 + 2 * taken))))
        taken[places[-1]] += 1
    return places
