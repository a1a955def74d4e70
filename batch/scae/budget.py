"""What may be spent on replays, and what they are likely to cost."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.scae.run import Run
from stallwatch.batch.scae.statistics import detectable_effect
from stallwatch.monitor.text import counted

CONFIRMING_SHARE = 1 / 3  # at least


@dataclass(frozen=True)
class Budget:
    replays: int
    """Failed replays count, and so do those from the cache: a resumed attribution ends as an unbroken one would."""
    seconds: float | None = None
    usd: float | None = None
    jobs: int = 4
    timeout: float | None = None
    """Seconds for one replay. By default it follows from those that have finished."""


class Forecast(BaseModel):
    v: Literal[1] = 1
    session: str
    budget: int
    agent_steps: int
    """That the model will be asked for, if the replays are as long as the log."""
    cost_usd: float | None
    seconds: float | None
    detectable_effect: float | None

    def __str__(self) -> str:
        cost = "unknown cost (the log has no prices)" if self.cost_usd is None else f"${self.cost_usd:,.2f}"
        time = "" if self.seconds is None else f" and {max(1, round(self.seconds / 60)):,} min"
        seen = self.detectable_effect
        power = f"can find a change of about {seen:.2f}" if seen else "is too few to confirm any effect"
        steps = counted(self.agent_steps, "agent step")
        return f"Up to {counted(self.budget, 'replay')}: roughly {steps}, {cost}{time}. That {power}."


def share_of_cost(run: Run, prefix: int) -> float:
    """The part of the run's cost after a prefix. Each request pays for all before it, so late ones cost more."""
    return 1 - (prefix / (len(run.steps) + 1)) ** 2


def forecast(run: Run, budget: Budget) -> Forecast:
    """For replays that start evenly along the run. Those of an early candidate cost up to half as much again."""
    prefixes = range(len(run.steps) + 1)
    cost = sum(share_of_cost(run, prefix) for prefix in prefixes) / len(prefixes)
    each_side = int(budget.replays * CONFIRMING_SHARE / 2)
    return Forecast(
        session=run.session,
        budget=budget.replays,
        agent_steps=budget.replays * len(prefixes) // 2,
        cost_usd=round(run.cost_usd * cost * budget.replays, 4) if run.cost_usd else None,
        # Restoring a prefix runs its commands again, so no replay is much quicker than the whole run.
        seconds=run.seconds and round(run.seconds * budget.replays / budget.jobs),
        detectable_effect=detectable_effect(len(run.steps), budget.replays - 2 * each_side, each_side),
    )
