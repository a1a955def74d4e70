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
    name: str
    passed: bool | None
    """None where the log does not tell."""
    steps: list[int] = []
    why: str


class Claim(BaseModel):
    side: Literal["A", "B"] | None
    step: int | None
    """0 is what was said before the first step."""
    quote: str
    says: str
    fault: str | None = None
    """Why its citation does not hold."""


class Aspect(BaseModel):
    score: float | None = None
    """From 0 to 1; side by side, from -5 to 5, and above 0 where B is better. None without a claim that holds."""
    orders: list[float | None] = []
    """Side by side: with A shown first, and with B shown first."""
    claims: list[Claim] = []
    rejected: list[Claim] = []


class Opinion(BaseModel):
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
    a: Review
    b: Review
    opinion: Opinion | None


class Preference(BaseModel):
    aspect: str
    score: float | None
    """The mean over tasks."""
    tasks: int
    order_mattered: int
    """Tasks on which the two orders favour different sides."""
    adjusted_p: float | None
    """Of flipping the tasks' signs, by Holm over the aspects. None with too few."""


class Ratio(BaseModel):
    name: str
    value: float
    """B to A."""
    level: Literal["none", "warning", "alert"]


class SideBySide(BaseModel):
    v: Literal[1] = 1
    ratios: list[Ratio]
    preferences: list[Preference]
    pairs: list[ReviewPair]
    warnings: list[str]
