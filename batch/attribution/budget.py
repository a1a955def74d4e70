"""What may be spent on replays, what they are likely to cost, and whether that is enough to be worth spending."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.attribution.costs import replay_costs
from stallwatch.batch.attribution.power import FEWEST_A_SIDE, detectable_effect
from stallwatch.batch.models.usage import has_price
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.sources.prices import Price

CONFIRMING_SHARE = 1 / 3  # at least
FEWEST_REPLAYS = round(2 * FEWEST_A_SIDE / CONFIRMING_SHARE)


@dataclass(frozen=True)
class ReplayBudget:
    """The limits of one attribution."""

    replays: int
    """Failed replays count, and so do those from the cache: a resumed attribution ends as an unbroken one would."""
    seconds: float | None = None
    usd: float | None = None
    jobs: int = 4
    timeout: float | None = None
    """Seconds for one replay. By default it follows from those that have finished."""
    prices: Mapping[str, Price] = field(default_factory=dict)
    model: str | None = None
    """The one that replays ask, if it is not the log's."""

    def costs(self, trajectory: Trajectory) -> list[float] | None:
        return replay_costs(trajectory, self.prices, self.model)

    def likely_replays(self, trajectory: Trajectory) -> int:
        """As many as the money is likely to pay for."""
        costs = self.costs(trajectory)
        if not (self.usd and costs and any(costs)):
            return self.replays
        return min(self.replays, int(self.usd / fmean(costs)))


class Forecast(BaseModel):
    """What an attribution is likely to take, if its replays go as the logged run did."""

    v: Literal[1] = 1
    session: str
    budget: int
    replays: int
    """Those of the budget that the cap in dollars is likely to pay for."""
    agent_steps: int
    """That the model will be asked for."""
    cost_usd: float | None
    most_usd: float | None
    """If the search settles on the step whose replays cost most."""
    seconds: float | None
    detectable_effect: float | None


def forecast(trajectory: Trajectory, budget: ReplayBudget) -> Forecast:
    """The search spends most replays beside one step. Which one is unknown, so on average they start evenly."""
    replays = budget.likely_replays(trajectory)
    cost = None
    most = None
    if costs := budget.costs(trajectory):
        cost = round(replays * fmean(costs), 4)
        most = round(min(replays * max(costs), budget.usd or float("inf")), 4)
    each_side = int(replays * CONFIRMING_SHARE / 2)
    return Forecast(
        session=trajectory.session,
        budget=budget.replays,
        replays=replays,
        agent_steps=replays * (len(trajectory.steps) + 1) // 2,
        cost_usd=cost,
        most_usd=most,
        # Restoring a prefix runs its commands again, so no replay is much quicker than the whole run.
        seconds=trajectory.seconds and round(trajectory.seconds * replays / budget.jobs),
        detectable_effect=detectable_effect(len(trajectory.steps), replays - 2 * each_side, each_side),
    )


def least_cap(costliest: float) -> float:
    """In whole cents. It pays for the fewest replays that can confirm a step, even if each is of the costliest kind."""
    return ceil(round(FEWEST_REPLAYS * costliest * 100, 6)) / 100


def shortfalls(trajectory: Trajectory, budget: ReplayBudget, is_built_in: bool) -> dict[str, float]:
    """Each limit that is too small to confirm anything, by the name of its setting, with the least that would do."""
    least: dict[str, float] = {}
    if budget.replays < FEWEST_REPLAYS:
        least["budget"] = FEWEST_REPLAYS
    costs = budget.costs(trajectory)
    if budget.usd and costs and budget.usd < least_cap(max(costs)):
        least["max_usd"] = least_cap(max(costs))
    # Only the agent itself is known to take as long as the log. On average, a replay asks it for half of the steps.
    if is_built_in and budget.seconds and trajectory.seconds:
        seconds = ceil(FEWEST_REPLAYS / budget.jobs) * trajectory.seconds / 2
        if budget.seconds < seconds:
            least["max_minutes"] = ceil(seconds / 60)
    return least


def unpriced_model(trajectory: Trajectory, budget: ReplayBudget) -> str | None:
    """The model that a built-in runner would ask, if a cap could not hold for lack of its price."""
    model: str | None = budget.model or trajectory.facts.get("model")
    return None if model is None or has_price(model, budget.prices) else model
