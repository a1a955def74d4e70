"""What a review finds."""

from typing import Literal

from pydantic import BaseModel

NOTICE = "This is a model's opinion, and names no cause. The quotations were checked, but not what it makes of them."
ASPECTS = {
    "end_result": "Does what was delivered fit the request, whatever the way there?",
    "instruction_compliance": "Was each instruction and rule kept, whatever the result?",
    "pitfalls": "Was the work free of avoidable faults? A loop counts once.",
    "pleasantness": "Were the agent's messages clear, brief and accurate?",
    "tool_calls": "Were tools and arguments well chosen, and did it recover from errors?",
}


class Check(BaseModel):
    """One formal check of a run."""

    name: str
    passed: bool | None
    """None where the log does not tell."""
    steps: list[int] = []
    why: str


class Claim(BaseModel):
    """One thing that the model says of a step, with its quotation."""

    side: Literal["A", "B"] | None
    step: int | None
    """0 is what was said before the first step."""
    quote: str
    says: str
    fault: str | None = None
    """Why its citation does not hold."""


class Aspect(BaseModel):
    """The model's score on one of ASPECTS, with its claims."""

    score: float | None = None
    """From 0 to 1; side by side, from -5 to 5, and above 0 where B is better. None without a claim that holds."""
    orders: list[float | None] = []
    """Side by side: with A shown first, and with B shown first."""
    claims: list[Claim] = []
    rejected: list[Claim] = []


class Opinion(BaseModel):
    """A model's review of one run, or of two side by side."""

    kind: Literal["opinion"] = "opinion"
    notice: str = NOTICE
    judge: str
    prompt_version: int
    aspects: dict[str, Aspect]
    shortened: list[str] = []
    """What the model did not see."""
    faults: list[str] = []
    cost_usd: float | None = None


class Review(BaseModel):
    """The formal checks of one run, with a model's opinion if one was asked."""

    v: Literal[1] = 1
    session: str
    source: str | None
    task: str | None
    checks: list[Check]
    formal: float | None
    """The share of checks that passed, among those that the log tells."""
    opinion: Opinion | None = None
    quality: float | None = None
    """100 times the mean of `formal` and the five scores, if all are known."""


class ReviewPair(BaseModel):
    """Two runs of one task, with a model's opinion of them side by side."""

    a: Review
    b: Review
    opinion: Opinion | None


class Preference(BaseModel):
    """Which side the model prefers on one aspect, over all tasks."""

    aspect: str
    score: float | None
    """The mean over tasks."""
    tasks: int
    order_mattered: int
    """Tasks on which the two orders favour different sides."""
    adjusted_p: float | None
    """Of flipping the tasks' signs, by Holm over the aspects. None with too few."""


class Ratio(BaseModel):
    """How much B takes of steps, tokens or money, against A."""

    name: str
    value: float
    """B to A."""
    level: Literal["none", "warning", "alert"]


class SideBySide(BaseModel):
    """The review of two groups of runs, task by task."""

    v: Literal[1] = 1
    ratios: list[Ratio]
    preferences: list[Preference]
    pairs: list[ReviewPair]
    warnings: list[str]
