"""What a comparison finds. A difference is B less A."""

from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.brief.result import Example as ErrorExample
from stallwatch.batch.reviews.result import SideBySide

Unit = Literal["share", "score", "count", "usd"]


class Side(BaseModel):
    """One of the two groups of runs."""

    name: str
    configs: list[str]
    runs: int
    tasks: int
    without_log: int = 0
    """The runs that count only in the pass rate and the reward."""


class Example(BaseModel):
    """A run that shows a change well."""

    side: Literal["A", "B"]
    session: str
    source: str | None
    steps: tuple[int, int] | None = None
    """Where a procedure first occurs."""


class Change(BaseModel):
    """How one figure differs between the sides."""

    name: str
    a: float
    b: float
    difference: float
    interval: tuple[float, float] | None
    """95%, for this difference alone."""
    p: float
    adjusted_p: float
    """For the number of tests: by Holm for measures, and by Benjamini and Hochberg for procedures and habits.

    Of a gated measure that is worse, it is `gate_p`, and `p` is one-sided too.
    """
    significant: bool
    examples: list[Example]


class ShareChange(Change):
    """How the share of a procedure or a habit differs."""

    pattern: str | None
    """For `grep`. A habit has none."""
    contribution: float
    """To the divergence, in bits."""


class MeasureChange(Change):
    """How a measure differs, and what the gate made of that."""

    unit: Unit
    worse: bool
    runs: tuple[int, int]
    """Those of each side for which it is known."""
    gate: float | None = None
    """The size from which a worsening is a regression. None if it is not gated."""
    gate_p: float | None = None
    """One-sided, and adjusted for the number of gated measures."""
    regression: bool = False
    inconclusive: bool = False
    """Whether it leaves the verdict open."""


class OneSidedError(BaseModel):
    """An error that several runs of one side have met, and hardly any of the other."""

    what: str
    side: Literal["A", "B"]
    """The one that has it."""
    a: int
    b: int
    """The runs of each side that met it."""
    times: int
    p: float
    adjusted_p: float = 1
    """By Benjamini and Hochberg, for the number of recurring errors."""
    significant: bool = False
    examples: list[ErrorExample]


class Divergence(BaseModel):
    """How differently the sides work. The figures are None where a side has no run with a step."""

    v: Literal[1] = 1
    jsd: float | None = None
    """The mean of the next two."""
    jsd_of_procedures: float | None = None
    jsd_of_habits: float | None = None
    noise_floor: float | None = None
    p: float | None = None
    drift: bool | None = None
    """None with too few runs."""
    vocabulary: str | None = None
    """Divergences can be compared only where this is equal."""
    procedures: list[ShareChange] = []
    habits: list[ShareChange] = []


class Judgement(BaseModel):
    """The gate's answer."""

    verdict: Literal["regression", "no_regression", "inconclusive"]
    regression: bool | None
    """None where there was too little to judge by."""
    reasons: list[str] = []
    """Why it is inconclusive."""
    runs_needed: int | None = None
    """About how many a side would settle it, if the figures held."""


class Comparison(Judgement, Divergence):
    """All that is found about two groups of runs."""

    a: Side
    b: Side
    shared_tasks: int
    measures: list[MeasureChange]
    errors: list[OneSidedError] = []
    """They have no part in `drift` or the verdict."""
    warnings: list[str]
    review: SideBySide | None = None
    """It has no part in `drift` or the verdict."""
