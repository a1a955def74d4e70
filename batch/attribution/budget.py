"""What may be spent on replays, what they are likely to cost, and whether that is enough to be worth spending."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import ceil
from statistics import fmean
from typing import Literal, NamedTuple

from pydantic import BaseModel

from stallwatch.batch.attribution.aim import Aim
from stallwatch.batch.attribution.costs import replay_costs
from stallwatch.batch.attribution.power import FEWEST_A_SIDE, confirmable_effect, detectable_effect
from stallwatch.batch.models.usage import has_price
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.batch.stats import LEVEL
from stallwatch.monitor.sources.prices import Price

CONFIRMING_SHARE = 1 / 3  # at least
FEWEST_REPLAYS = round(2 * FEWEST_A_SIDE / CONFIRMING_SHARE)
FOR_A_LEAD = 80  # replays at most
CHOOSING_SHARE = 0.35  # of those, at most, for choosing among several leads
FEWEST_FOR_BOTH = 100  # replays; fewer all go to the lead, since a search with the rest would find nothing


class LeadPlan(NamedTuple):
    """What the test of a lead may spend."""

    replays: int
    error: float
    """Its share of the chance of error. A search has the rest."""

    @property
    def leaves_a_search(self) -> bool:
        return self.error < 1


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
    aim: Aim = field(default_factory=Aim)

    def costs(self, trajectory: Trajectory) -> dict[int, float] | None:
        """That of a replay from each prefix at which it aims."""
        return replay_costs(trajectory, self.prices, self.model, self.aim.prefixes(trajectory))

    def first_costs(self, trajectory: Trajectory) -> list[float]:
        """Those of the replays that come first: beside the leads, or else anywhere."""
        costs = self.costs(trajectory) or {}
        return [costs[prefix] for prefix in self.aim.prefixes_of_leads or costs if costs]

    def likely_replays(self, trajectory: Trajectory) -> int:
        """As many as the money is likely to pay for."""
        costs = self.first_costs(trajectory)
        if not (self.usd and any(costs)):
            return self.replays
        return min(self.replays, int(self.usd / fmean(costs)))

    def lead_plan(self, trajectory: Trajectory, has_alternatives: bool = False) -> LeadPlan:
        """The user's alternatives are tested by the search, so with those there is always one."""
        replays = max(min(self.replays, FEWEST_REPLAYS), self.likely_replays(trajectory))
        if not self.aim.leads:
            return LeadPlan(0, 0)
        if replays < FEWEST_FOR_BOTH and not has_alternatives:
            return LeadPlan(min(replays, FOR_A_LEAD), 1)
        return LeadPlan(min(replays // 2, FOR_A_LEAD), 0.5)


class Forecast(BaseModel):
    """What an attribution is likely to take, if its replays go as the logged run did."""

    v: Literal[1] = 1
    session: str
    budget: int
    replays: int
    """Those of the budget that the cap in dollars is likely to pay for. With leads, those of their test."""
    leads: list[int] = []
    most_replays: int | None = None
    """With the search that follows if no lead is confirmed."""
    agent_steps: int
    """That the model will be asked for."""
    cost_usd: float | None
    most_usd: float | None
    """If the search settles on the step whose replays cost most."""
    seconds: float | None
    detectable_effect: float | None


def forecast(trajectory: Trajectory, budget: ReplayBudget) -> Forecast:
    """Most replays go beside one step. Without a lead that step is unknown, so on average they start evenly."""
    aim = budget.aim
    prefixes = aim.prefixes(trajectory)
    plan = budget.lead_plan(trajectory)
    likely = budget.likely_replays(trajectory)
    replays = min(plan.replays, likely) if aim.leads else likely
    searching = likely - replays if plan.leaves_a_search else 0
    cost = None
    most = None
    if costs := budget.costs(trajectory):
        first = budget.first_costs(trajectory)
        cost = round(replays * fmean(first), 4)
        most = round(min(replays * max(first) + searching * max(costs.values()), budget.usd or float("inf")), 4)
    if aim.leads:
        testing = replays * (1 - CHOOSING_SHARE) if len(aim.leads) > 1 else replays
        effect = confirmable_effect(int(testing / 2), level=LEVEL * plan.error)
    else:
        each_side = int(replays * CONFIRMING_SHARE / 2)
        effect = detectable_effect(len(prefixes) - 1, replays - 2 * each_side, each_side)
    # Restoring a prefix may run its commands again, so no replay is much quicker than all the steps at which it aims.
    seconds = _seconds(trajectory, aim)
    return Forecast(
        session=trajectory.session,
        budget=budget.replays,
        replays=replays,
        leads=list(aim.leads),
        most_replays=replays + searching if searching else None,
        agent_steps=int(replays * (prefixes.stop - 0.5 - fmean(aim.prefixes_of_leads or prefixes))),
        cost_usd=cost,
        most_usd=most,
        seconds=seconds and round(seconds * replays / budget.jobs),
        detectable_effect=effect,
    )


def _seconds(trajectory: Trajectory, aim: Aim) -> float | None:
    """That the logged agent took for the steps at which the replays aim."""
    return trajectory.seconds and trajectory.seconds * len(aim.steps(trajectory)) / max(1, len(trajectory.steps))


def least_cap(costliest: float) -> float:
    """In whole cents. It pays for the fewest replays that can confirm a step, even if each is of the costliest kind."""
    return ceil(round(FEWEST_REPLAYS * costliest * 100, 6)) / 100


def shortfalls(trajectory: Trajectory, budget: ReplayBudget, is_built_in: bool) -> dict[str, float]:
    """Each limit that is too small to confirm anything, by the name of its setting, with the least that would do."""
    least: dict[str, float] = {}
    if budget.replays < FEWEST_REPLAYS:
        least["budget"] = FEWEST_REPLAYS
    costs = budget.first_costs(trajectory)
    if budget.usd and costs and budget.usd < least_cap(max(costs)):
        least["max_usd"] = least_cap(max(costs))
    # Only the agent itself is known to take as long as the log. On average, a replay asks it for half of the steps.
    if is_built_in and budget.seconds and (logged := _seconds(trajectory, budget.aim)):
        seconds = ceil(FEWEST_REPLAYS / budget.jobs) * logged / 2
        if budget.seconds < seconds:
            least["max_minutes"] = ceil(seconds / 60)
    return least


def unpriced_model(trajectory: Trajectory, budget: ReplayBudget) -> str | None:
    """The model that a built-in runner would ask, if a cap could not hold for lack of its price."""
    model: str | None = budget.model or trajectory.facts.get("model")
    return None if model is None or has_price(model, budget.prices) else model
