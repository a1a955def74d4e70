"""What a brief says. Unknown is None, never 0."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.recap.errors import Kind
from stallwatch.batch.recap.evidence import Evidence
from stallwatch.batch.recap.recap import Ending
from stallwatch.monitor.record import LongWait, State

Trend = Literal["new", "grown", "steady", "shrunk"]
"""`steady` is any change that is too small to tell from chance."""


class Need(BaseModel):
    """Something that only a person can move on."""

    session: str
    asked: str | None
    project: str | None
    kind: str
    """An alert's kind, or `paused`, `open_call` or `question`."""
    why: str
    since: datetime


class Claim(BaseModel):
    """A claim of success that the log or the person's next prompt refutes."""

    step: int
    why: str


class SessionLine(BaseModel):
    """One session, with its sub-agents."""

    session: str
    source: str | None
    project: str | None
    asked: str | None
    active: datetime
    """When it was last heard from."""
    state: State
    ending: Ending | Literal["working", "stuck", "blocked", "no_log"]
    last_words: str | None
    ended_by: str | None = None
    """Who has stopped it, or why the harness has cut it off."""
    outcome: Literal["pass", "fail"] | None
    needs_you: str | None
    last_check: Literal["pass", "fail"] | None
    check_command: str | None
    edited_since_check: bool
    evidence: Evidence | None = None
    """Only where the session has gone wrong."""
    broke: int | None = None
    bisection: str | None = None
    replays: str | None = None
    """The verdicts of the dearer tiers of attribution, where they have been run."""
    refuted_claims: list[Claim]
    longest_wait: LongWait | None
    files: list[str]
    cost_usd: float | None
    """Within the brief's period."""
    cost_is_lower_bound: bool


class Example(BaseModel):
    """A step at which an error occurred."""

    session: str
    step: int
    source: str | None
    call: str
    error: str


class Cause(BaseModel):
    """One cause of errors."""

    what: str
    """The error's own words, with `…` where they differ from one time to the next."""
    kind: Kind
    sessions: int
    times: int
    """The steps at which it occurred."""
    examples: list[Example]
    session_ids: list[str]


class Recurring(Cause):
    """A cause that several sessions have met."""

    comes_with: list[str] = []
    """Errors that are met along with it, and so have no entry of their own."""
    cost_usd: float | None
    """Of the requests that made those steps."""
    projects: list[str]
    usual_path: str | None
    """The file about which the most sessions met it, if several did."""
    usual_path_sessions: int
    fixed_by: str | None
    suggestion: str | None
    """A line for CLAUDE.md or AGENTS.md."""
    sessions_before: int | None
    trend: Trend | None


class Loss(BaseModel):
    """One kind of waste."""

    kind: Literal["stuck", "idle_cache", "failed_steps", "large_results"]
    usd: float
    times: int
    """Requests, or failed steps."""
    sessions: int
    worst_session: str
    worst_usd: float


class Waste(BaseModel):
    """The money that bought nothing. No dollar counts twice."""

    stuck_usd: float | None
    idle_cache_usd: float | None
    failed_steps_usd: float | None
    large_results_usd: float | None
    losses: list[Loss]
    """Those that occurred, the largest first."""


class Brief(BaseModel):
    """The four sections of a brief."""

    v: Literal[1] = 1
    made: datetime
    since: datetime | None
    failures_since: datetime | None
    cost_usd: float | None
    cost_is_lower_bound: bool
    needs_you: list[Need]
    """The most pressing first."""
    sessions: list[SessionLine]
    """The latest first."""
    late: int
    """Those of them that are from before `since`, and have only now arrived."""
    limited_to: int | None = None
    """The number of sessions that were read, if there were more."""
    searched: int
    """The sessions since `failures_since`."""
    searched_before: int
    """Those of the period before that."""
    failing_by_kind: dict[Kind, int]
    """The sessions that have met any error of a kind."""
    recurring: list[Recurring]
    rejected_replies: int
    """Those in which the harness found no call that it could run. They are no steps, and so in no entry."""
    sessions_with_rejected_replies: int
    gone: list[Cause]
    """Causes of the period before, with their counts of then, that no session has met since."""
    waste: Waste

    def session_ids(self) -> set[str]:
        """All that it draws on."""
        causes: list[Cause] = [*self.recurring, *self.gone]
        ids = {line.session for line in self.sessions} | {need.session for need in self.needs_you}
        ids.update(session for cause in causes for session in cause.session_ids)
        ids.update(example.session for cause in causes for example in cause.examples)
        return ids
