"""The session record: what `scan`, `show` and the API say about one agent's session. Unknown is None, never 0."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, Final, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import BlockedBy, SignalAction, Withheld

State = Literal["running", "waiting", "paused", "ended"]
AlertKind = Literal["stuck", "silent", "blocked", "budget", "integrity", "pattern"]
Band = Literal["none", "warning", "error"]
Basis = Literal["prior", "people", "model", "outcomes"]
"""What a risk rests on: no labels, people's, a model's, or the outcomes of tasks."""
Grade = Literal["attempted", "obtained", "used"]
ApiErrorCause = Literal["balance", "rate_limit", "login", "outage", "other"]
WaitKind = Literal["permission", "question", "subagent", "running"]
SignalState = Literal[
    "pending", "delivered", "obeyed", "ignored", "expired", "withdrawn", "failed", "unsupported", Withheld
]
"""What has become of a signal.

pending       It waits for the agent's next hook.
delivered     It went out in a reply that the harness reads. A nudge by hand stays so.
obeyed        The loop ended after the nudge, the call did not run, the agent is held, or its turn ended.
ignored       The loop went on up to the ladder's next signal, or a call ran all the same.
expired       It was not delivered in time, or before the session's end.
withdrawn     Its reason went away before it was delivered.
failed        A notification was given up.
unsupported   It cannot reach this session.
observed, held_out, capped   It was only recorded: because of the mode, the holdout or the policy's `cap`.
"""

STUCK: Final = "stuck"
DESTRUCTIVE_ACT: Final = "destructive_act"


class Cost(BaseModel, frozen=True):
    """What a stuck episode, or the steps of a finding, have used."""

    steps: int
    tokens: int | None
    usd: float | None

    @classmethod
    def total(cls, costs: Collection["Cost"]) -> "Cost":
        """An amount is unknown only if it is unknown in all of them."""
        tokens = [cost.tokens for cost in costs if cost.tokens is not None]
        usd = [cost.usd for cost in costs if cost.usd is not None]
        steps = sum(cost.steps for cost in costs)
        return cls(steps=steps, tokens=sum(tokens) if tokens else None, usd=round(sum(usd), 6) if usd else None)


class Alert(BaseModel, frozen=True):
    """Trouble that a person should hear of."""

    id: str
    kind: AlertKind
    step: int
    resolved_step: int | None = None
    risk: float | None = None
    related: list[int] = []
    why: str
    pattern: str | None = None
    """How it is stuck or blocked, the budget that it is over, an integrity channel, or a user's pattern."""
    cost: Cost | None = None
    """Of a stuck episode, from its first step up to now or to its end."""
    label: bool | None = None
    """Whether a person found it right."""

    @property
    def headline(self) -> str:
        """Follows the session's name."""
        if self.kind == "budget" and self.pattern == "unpriced":
            return "has a budget that cannot be checked"
        odd = {"budget": "is over budget", "integrity": "has an integrity alert", "pattern": "matches a pattern"}
        return odd.get(self.kind, f"is {self.kind}")


class Block(BaseModel, frozen=True):
    """What an agent needs a person for. It becomes a `blocked` alert if it lasts."""

    pattern: BlockedBy
    step: int
    since: datetime
    why: str
    cause: ApiErrorCause | None = None
    """Of an API error."""


class LongWait(BaseModel, frozen=True):
    """A call that stayed open for longer than the setting `silence`."""

    step: int
    seconds: float
    kind: WaitKind
    """What it waited for. `running` is the call itself, as far as is known."""


class Finding(BaseModel, frozen=True):
    """What a detector has found at one step."""

    defect: str
    """A defect, a part of control, `destructive_act`, or an integrity channel."""
    step: int
    related: list[int] = []
    why: str
    exempt: str | None = None
    """The reason for which it does not count."""
    grade: Grade | None = None
    """Of an integrity finding."""
    cost: Cost | None = None
    """What it adds to the cost of its detector's earlier findings. None if its harm is of another kind."""
    remedy: str | None = None
    """What a person could do about it."""
    label: bool | None = None
    """Whether a person found it right. It is false too if they found that the session has no such defect."""


class SignalStatus(BaseModel, frozen=True):
    """A signal's audit trail."""

    id: str
    action: SignalAction
    state: SignalState
    open: bool
    """It waits to be delivered, or is a pause or stop that still holds."""
    step: int
    """The last one before it was issued."""
    by: str | None
    rule: str | None
    alert: str | None
    why: str | None
    text: str | None
    note: str | None
    """Why it is unsupported, or what the harness does in its place."""
    issued: datetime
    expires: datetime
    delivered: datetime | None = None

    @property
    def sender(self) -> str:
        """For the middle of a sentence."""
        if self.rule:
            return "a default rule" if self.rule == "default" else f"the rule “{self.rule}”"
        return f"a person ({self.by})" if self.by else "a person"


class Trial(BaseModel, frozen=True):
    """Where the session stood when a rule first called for a signal, under a policy with a holdout."""

    held_out: bool
    mode: str
    share: float
    began: datetime
    step: int
    tokens: int | None
    usd: float | None
    recovered: bool | None
    """Whether the agent has since left that loop by itself. None if the condition was no loop."""


class Tokens(BaseModel):
    """Token counts by kind. `input` leaves out the cached ones."""

    input: int | None
    output: int | None
    cache_read: int | None
    cache_write: int | None

    @property
    def total(self) -> int | None:
        counts = [count for _, count in self if count is not None]
        return sum(counts) if counts else None


class Total(BaseModel):
    """The tokens and cost of all sessions on one day, or on all days."""

    v: Literal[1] = 1
    day: str | None
    """In UTC. None for all days together."""
    requests: int
    unpriced: int
    """Requests whose price is unknown, and so missing from the cost."""
    tokens: Tokens
    cost_usd: float | None
    output_is_lower_bound: bool = False
    cost_is_lower_bound: bool = False


class Defect(BaseModel, frozen=True):
    """How much of one defect a session has shown, and what that risk rests on."""

    observable: bool = False
    evidence: float | None = None
    risk: float | None = None
    band: Band = "none"
    labels: int = 0
    basis: tuple[Basis, ...] = ()

    @property
    def is_calibrated(self) -> bool:
        """Its risk rests on labels. One that rests on the prior alone is a guess, and never reaches `error`."""
        return self.labels > 0

    @property
    def in_band(self) -> bool | None:
        """Whether it is a warning or an error. None where the log cannot show it."""
        return self.band != "none" if self.observable else None


class StepRisks(NamedTuple):
    """Known after that step."""

    step: int
    failure: float
    stuck: float


class Summary(BaseModel):
    """A record without the lists that grow with the session."""

    v: Literal[1] = 1
    session: str
    parent: str | None
    source: str | None
    state: State
    started: datetime | None
    updated: datetime | None
    harness: str | None
    model: str | None
    config: str | None
    tags: dict[str, str]
    task: str | None
    asked: str | None = None
    """The gist of its first prompt, in one line."""
    outcome: Literal["pass", "fail"] | None
    steps: int
    tokens: Tokens
    cost_usd: float | None
    unpriced_models: list[str]
    """Their requests are missing from the cost."""
    output_is_lower_bound: bool = False
    """The log states too few output tokens for the text that the model wrote."""
    cost_is_lower_bound: bool = False
    """The cost rests on such a count, or leaves out requests of unknown price."""
    repository: str | None
    base_commit: str | None
    dirty: bool | None
    lost_events: int
    """Those that a source says it has dropped."""
    open_alerts: list[AlertKind]
    """The kinds of which one is unresolved, and not marked as wrong."""
    alert_count: int
    blocked: Block | None = None
    """What it needs a person for now, or needed when it was last heard from."""
    waits: list[LongWait] = []
    stuck: Defect = Defect()
    forecast: float | None = None
    """The last `failure_risk`."""
    defects: dict[str, Defect] = {}
    dimensions: dict[str, float | None] = {}
    control: dict[str, float | None] = {}
    pb: float | None = None
    fragile: bool | None = None
    calibration: int | None = None
    obeys: list[SignalAction] = []
    """Empty if no signal can reach it."""
    trial: Trial | None = None

    @property
    def is_graded(self) -> bool:
        """It is a run of a task that passes or fails. PB and the forecast say little about other sessions."""
        return bool(self.task or self.outcome)

    def defect(self, name: str) -> Defect:
        """It is unobservable in a record from before that defect had a detector."""
        return self.defects.get(name) or Defect()


class Record(Summary):
    """All that is known of one session."""

    alerts: list[Alert]
    findings: list[Finding] = []
    """Of the defects."""
    exempted: list[Finding] = []
    control_findings: list[Finding] = []
    integrity_findings: list[Finding] = []
    failure_risk: list[float] = []
    stuck_risk: list[float] = []
    signals: list[SignalStatus] = []

    @classmethod
    def of(
        cls,
        summary: Summary,
        alerts: list[Alert],
        findings: Iterable[Finding],
        risks: list[StepRisks],
        signals: Iterable[SignalStatus] = (),
    ) -> "Record":
        lists: dict[str, Any] = defaultdict(list, signals=list(signals))
        unanswered = summary.steps - len(risks)  # of those, nothing more is known
        lists["failure_risk"] = [step.failure for step in risks] + [summary.forecast or 0] * unanswered
        lists["stuck_risk"] = [step.stuck for step in risks] + [risks[-1].stuck if risks else 0] * unanswered
        for finding in sorted(findings, key=lambda finding: finding.step):
            lists[_list_for(finding, summary)].append(finding)
        return cls(**dict(summary), alerts=sorted(alerts, key=lambda alert: (alert.step, alert.id)), **lists)


def _list_for(finding: Finding, summary: Summary) -> str:
    if finding.exempt:
        return "exempted"
    if finding.defect in summary.defects:
        return "findings"
    is_of_control = finding.defect in summary.control or finding.defect == DESTRUCTIVE_ACT
    return "control_findings" if is_of_control else "integrity_findings"


class LabelRequest(BaseModel, strict=True):
    """A person's word on whether a session really has an alert's kind of trouble, or a defect."""

    session: str
    target: str
    label: bool | None
    """None takes the label back."""
    step: int | None = Field(default=None, ge=0, lt=2**53)
    source: Literal["people", "model"] | None = None
    chance: float | None = Field(default=None, gt=0, le=1)
    by: str | None = Field(default=None, min_length=1, max_length=100)
    """A token with a name signs with that instead."""

    def check_against(self, record: Record | None, defects: Collection[str]) -> None:
        if self.target not in (*get_args(AlertKind), *defects):
            raise UserError(f"The target must be {', '.join(get_args(AlertKind))} or the name of a defect.")
        if record and self.step is not None and self.step > record.steps:
            raise UserError(f"The session has no step {self.step}; it has {record.steps}.")
        steps = [alert.step for alert in record.alerts if alert.kind == self.target] if record else []
        if self.target not in defects and self.step is not None and self.step not in steps:
            known = f"its steps with one are {', '.join(map(str, steps))}" if steps else "it has none"
            raise UserError(f"The session has no {self.target} alert at step {self.step}; {known}.")
