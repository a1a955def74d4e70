"""What a comparison finds. A difference is B less A."""

from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.reviews.result import SideBySide

Unit = Literal["share", "score", "count", "usd"]


class Side(BaseModel):
    name: str
    configs: list[str]
    runs: int
    tasks: int


class Example(BaseModel):
    side: Literal["A", "B"]
    session: str
    source: str | None
    steps: tuple[int, int] | None = None
    """Where a procedure first occurs."""


class Change(BaseModel):
    name: str
    a: float
    b: float
    difference: float
    interval: tuple[float, float] | None
    """95%, for this difference alone."""
    p: float
    adjusted_p: float
    """For the number of tests: by Holm for measures, and by Benjamini and Hochberg for procedures and habits."""
    significant: bool
    examples: list[Example]


class ShareChange(Change):
    pattern: str | None
    """For `grep`. A habit has none."""
    contribution: float
    """To the divergence, in bits."""


class MeasureChange(Change):
    unit: Unit
    worse: bool
    runs: tuple[int, int]
    """Those of each side for which it is known."""
    gate: float | None = None
    """The size from which a worsening is a regression. None if it is not gated."""
    gate_p: float | None = None
    """One-sided, and adjusted by Holm over the gated measures."""
    regression: bool = False


class Divergence(BaseModel):
    v: Literal[1] = 1
    jsd: float
    """The mean of the next two."""
    jsd_of_procedures: float
    jsd_of_habits: float
    noise_floor: float
    p: float
    drift: bool | None
    """None with too few runs."""
    vocabulary: str
    procedures: list[ShareChange]
    habits: list[ShareChange]


class Comparison(Divergence):
    a: Side
    b: Side
    shared_tasks: int
    regression: bool | None
    measures: list[MeasureChange]
    warnings: list[str]
    review: SideBySide | None = None
    """It has no part in `drift` or `regression`."""
