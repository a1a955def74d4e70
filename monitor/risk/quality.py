"""How well a target's risks have matched the labels that came after them."""

from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter

ROUND = 10  # labels between two fits
FEWEST_PLOTTED = 20  # labels, for a reliability plot


class Bin(NamedTuple):
    """A group of labels with similar risks: one point of a reliability plot."""

    risk: float
    share: float
    """Of its labels that said yes."""
    labels: int


class Quality(BaseModel, frozen=True):
    """The scores of one target's recent forecasts. docs/calibration.md explains them."""

    labels: int
    ece: float
    ece_floor: float
    """What a perfect forecaster of the same risks would show on that many labels."""
    brier: float
    base_rate_brier: float
    """Of always saying the share of yes among these very labels."""
    auroc: float | None = None
    """The chance that a yes had a higher risk than a no. None while all labels give one answer."""
    bins: list[Bin]
    drifting: bool = False


QUALITIES = TypeAdapter(dict[str, Quality])
