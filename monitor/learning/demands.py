"""What a label asks of the weights of `stuck`."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from pydantic import BaseModel, TypeAdapter

from stallwatch.monitor.detectors.conversation import StuckState
from stallwatch.monitor.detectors.stuck.traits import Shares, Traits, kind_of, weighted

MOMENTS_KEPT = 4
NEGLIGIBLE = 0.01  # of the threshold

Moment = list[tuple[Traits, float]]
"""The evidence at one time, before the weights and in units of the threshold. It alerts if it weighs 1 or more."""


class Demand(BaseModel, frozen=True):
    """A stretch of a session must raise an alert, or must not."""

    alerts: bool
    moments: list[Moment]
    """Those at which it came nearest to one."""
    margin: float = 1
    """The factor by which the evidence should stay clear of the threshold."""
    weight: float = 1

    def peak(self, weights: Mapping[str, float]) -> float:
        return max((weighted(dict(moment), weights) for moment in self.moments), default=0)

    def is_met(self, weights: Mapping[str, float]) -> bool:
        return (self.peak(weights) >= 1) == self.alerts


DEMANDS = TypeAdapter(list[Demand])


class Peaks:
    """Keeps the highest moment of a stretch, and a few that could become the highest under other weights."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = weights
        self._by_leader: dict[str, tuple[float, Moment]] = {}
        """By the pattern that leads in it, the highest moment with its evidence."""

    @property
    def moments(self) -> list[Moment]:
        highest_first = sorted(self._by_leader.values(), key=lambda entry: -entry[0])
        return [moment for _, moment in highest_first[:MOMENTS_KEPT]]

    def add(self, shares: Shares, threshold: float) -> None:
        moment = [(traits, round(share / threshold, 4)) for traits, share in shares.items()]
        moment = [(traits, share) for traits, share in moment if share >= NEGLIGIBLE]
        if not moment:
            return
        leading, _ = max(moment, key=lambda term: term[1])
        leader = next((trait for trait in leading if kind_of(trait) == "pattern"), "")
        evidence = weighted(dict(moment), self._weights)
        if evidence > self._by_leader.get(leader, (0, []))[0]:
            self._by_leader[leader] = (evidence, moment)

    def add_weighing(self, stuck: StuckState) -> None:
        """Adds the detector's last, by which it may have alerted on its evidence or at its ceiling."""
        self.add(stuck.shares, stuck.threshold)
        self.add(stuck.ceiling, 1)


@cache
def anchors() -> list[Demand]:
    """The demands of the public loops and look-alikes that the shipped weights meet. A team's fit keeps to them too."""
    return DEMANDS.validate_json(files(__package__).joinpath("anchors.json").read_bytes())
