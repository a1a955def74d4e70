"""An attribution, as it is printed and stored. docs/replays.md explains the main fields."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from stallwatch.batch.attribution.action_level import ActionLevel
from stallwatch.batch.runs.trajectory import ToolCall
from stallwatch.batch.stats import DIGITS

Figure = Annotated[float, AfterValidator(lambda number: round(number, DIGITS) + 0.0)]
Span = tuple[Figure, Figure]


class Test(BaseModel):
    """The test of one frozen candidate, on fresh replays."""

    replays: tuple[int, int]
    """With an outcome: before and after the step, or with the logged action and the alternative."""
    means: Span
    p: float
    with_failures: Span | None = None
    """The least and the most that the effect could be, whatever the failed replays would have given."""


class Theta(BaseModel):
    """The effect of forcing an alternative in place of a step's logged action."""

    action: ToolCall
    effect: Figure
    """Positive if the alternative is better."""
    interval: Span
    q: float = 1
    significant: bool = False
    source: Literal["user", "replay", "output", "oracle"]
    test: Test | None = None


class ReplayChoice(BaseModel):
    """What replays did at a step. Their outcome is an association: nothing was forced."""

    action: str
    replays: int
    outcome: Figure


class Logged(BaseModel):
    """The start and the end of what the log holds of a step."""

    input: str
    output: str


class StepEffect(BaseModel):
    """What is known of one step: its own effect, δ, and those of the alternatives that were tried there."""

    step: int
    action: str
    delta: Figure | None = None
    interval: Span | None = None
    q: float | None = None
    significant: bool = False
    branch: Literal["observational", "intervention"] | None = None
    """`observational` if replays chose differently at the step, and `intervention` if they all did the same."""
    theta: Theta | None = None
    """The foremost of `alternatives`."""
    alternatives: list[Theta] = []
    test: Test | None = None
    """Without one, `delta` is a rough estimate."""
    choices: list[ReplayChoice] = []
    logged: Logged | None = None
    """Only for a finding."""


class PrefixValue(BaseModel):
    """The outcomes of the replays from one prefix, and the value that they suggest."""

    prefix: int
    outcomes: list[float]
    mean: Figure | None = None
    interval: Span | None = None
    fitted: Figure | None = None
    """It borrows from the neighbouring prefixes, as far as they seem to have the same value."""
    band: Span | None = None


class Recoverability(BaseModel):
    """How long the run could still be saved."""

    by_fifth: list[Figure]
    """The mean fitted value in each fifth of the run."""
    last_success: int | None
    """The longest prefix from which a replay had an outcome of at least 0.5."""
    lost_from: int | None
    """The prefix from which the band stays below 0.2."""


class Failure(BaseModel):
    """One cause for which replays had no outcome."""

    cause: str
    replays: int


class Pick(BaseModel):
    """The step that a judge blamed in one view of the run."""

    shown: int
    """The number of steps that the judge saw."""
    step: int | None
    """None if it named none of them."""
    why: str


class Audit(BaseModel):
    """A judge's picks: steps that look relevant. Positions run from 0, the first step, to 1, the last."""

    v: Literal[1] = 1
    session: str
    judge: str
    prompt_version: int
    picks: list[Pick]
    position_whole: Figure | None
    position_cut: Figure | None
    shift: Figure | None
    """How much later it points when it sees the later steps."""
    random_shift: Figure | None
    """That of a judge who picks any step that it is shown."""
    cost_usd: float | None


class Turn(BaseModel):
    """The one turn of a session that was replayed."""

    number: int
    first_step: int
    last_step: int


class Attribution(BaseModel):
    """All that the replays of one session have shown."""

    v: Literal[1] = 1
    session: str
    replays: int
    """All requests: with the failed ones, and those answered from the cache."""
    value: Figure | None
    """The fitted value at the start, if that was replayed."""
    steps: list[StepEffect]
    verdict: str = ""
    warnings: list[str] = []
    detectable_effect: float | None
    """The size of change that the search would have found about four times in five."""
    values: list[PrefixValue]
    value_with_failures: Span | None
    recoverability: Recoverability | None
    task: str | None
    config: str | None
    outcome: str | None
    seed: int
    budget: int
    cached: int
    failed: int
    failures: list[Failure]
    diverged: list[int]
    """The steps that could not be restored exactly. `difference` gives an example."""
    difference: str | None
    named_files: Figure | None
    stopped: Literal["replays", "time", "money", "failures"] | None
    """The limit that ended the replays, if one did."""
    cost_usd: Figure | None
    action_level: ActionLevel
    judge: Audit | None = None
    turn: Turn | None = None
    leads: list[int] = []
    """The steps that the bisection or the evidence suspected."""
    searched: bool = True
    """If not, only a lead was tested."""
    caveats: list[str] = Field(default=[], exclude=True)
    """What the runner has to say of its replays. They are among the warnings."""

    @property
    def curve(self) -> list[PrefixValue]:
        """The values of the stretch that was replayed."""
        return [value for value in self.values if value.fitted is not None]

    @property
    def has_outcomes(self) -> bool:
        return self.failed < self.replays

    @property
    def findings(self) -> list[StepEffect]:
        return [step for step in self.steps if step.significant or (step.theta and step.theta.significant)]
