"""The policy: on which condition a session climbs which ladder."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from stallwatch.monitor.detectors.registry import DEFECTS, FINDINGS
from stallwatch.monitor.events import MAX_SIGNAL_TEXT
from stallwatch.monitor.record import DESTRUCTIVE_ACT, AlertKind

Mode = Literal["observe", "nudge", "enforce"]
BudgetName = Literal["steps", "minutes", "tokens", "usd", "daily_tokens", "daily_usd"]

PERMITTED: dict[Mode, tuple[str, ...]] = {
    "observe": ("notify",),
    "nudge": ("notify", "nudge"),
    "enforce": ("notify", "nudge", "deny", "pause", "stop"),
}


class Rung(BaseModel, extra="forbid", frozen=True):
    """One signal on a rule's ladder."""

    action: Literal["notify", "nudge", "deny", "pause", "stop"]
    after: int = Field(default=0, ge=0, le=10**6)
    """Steps since the rung before. Of a `stuck` alert, only those count that go on with the loop."""
    text: str | None = Field(default=None, min_length=1, max_length=MAX_SIGNAL_TEXT)
    """What the agent is told, in place of our words."""


def _spelt_out(rung: Any) -> Any:
    return {"action": rung} if isinstance(rung, str) else rung


class PolicyRule(BaseModel, extra="forbid", frozen=True):
    """A condition, which is an alert, a budget, a defect or a finding, and the ladder of signals that answers it."""

    name: str = Field(min_length=1, max_length=64)
    alert: AlertKind | None = None
    budget: BudgetName | None = None
    defect: str | None = None
    finding: str | None = None
    band: Literal["warning", "error"] = "error"
    tags: dict[str, str] = {}
    """Shell-style patterns, which must all match."""
    ladder: list[Annotated[Rung, BeforeValidator(_spelt_out)]] = Field(max_length=20)

    @model_validator(mode="after")
    def _can_be_followed(self) -> Self:
        actions = {rung.action for rung in self.ladder}
        conditions = [
            condition for condition in (self.alert, self.budget, self.defect, self.finding) if condition is not None
        ]
        if len(conditions) != 1:
            raise ValueError("a rule needs just one of `alert`, `budget`, `defect` and `finding`")
        if self.defect and self.defect not in DEFECTS:
            raise ValueError(f"`defect` must be one of {', '.join(DEFECTS)}")
        if self.finding is not None and self.finding not in FINDINGS:
            raise ValueError(f"`finding` must be one of {', '.join(FINDINGS)}")
        if self.band != "error" and not self.defect:
            raise ValueError("`band` goes with `defect`")
        if "deny" in actions and self.alert != "stuck":
            raise ValueError("only a `stuck` alert has a repeated call to deny")
        if self.alert in ("silent", "blocked") and any(rung.after for rung in self.ladder):
            raise ValueError(f"a {self.alert} agent makes no steps, so `after` would never be over")
        return self

    def covers(self, kind: str, name: str | None, tags: Mapping[str, str]) -> bool:
        """`kind` is an alert's, `defect` or `finding`; `name` is that of the budget, the defect or the finding."""
        named = {"budget": self.budget, "defect": self.defect, "finding": self.finding}.get(kind)
        return (kind == self.alert or (named is not None and named == name)) and has_tags(tags, self.tags)


def has_tags(tags: Mapping[str, str], patterns: Mapping[str, str]) -> bool:
    return all(name in tags and fnmatchcase(tags[name], pattern) for name, pattern in patterns.items())


_NOTIFY = Rung(action="notify")
_LOOP = [_NOTIFY, Rung(action="nudge"), Rung(action="deny", after=3), Rung(action="stop", after=3)]
_OVER_BUDGET = [_NOTIFY, Rung(action="nudge"), Rung(action="stop", after=3)]
LAPS_AFTER_A_HALT = 3
DEFAULT_RULES = (
    PolicyRule(name="default", alert="stuck", ladder=_LOOP),
    *(PolicyRule(name="default", budget=name, ladder=_OVER_BUDGET) for name in get_args(BudgetName)),
    *(PolicyRule(name="default", alert=kind, ladder=[_NOTIFY]) for kind in get_args(AlertKind) if kind != "stuck"),
    PolicyRule(name="default", finding=DESTRUCTIVE_ACT, ladder=[_NOTIFY]),
)
FINISHED = "finished"
"""The condition that a long turn is over. It is no trouble, so its setting switches it on, and no rule names it."""
_WHEN_FINISHED = PolicyRule.model_construct(name="finished_after", ladder=[_NOTIFY])


class Policy(BaseModel, extra="forbid", frozen=True):
    """A user's rules, which come before the default ones, and the limits on all their signals."""

    rules: list[PolicyRule] = Field(default=[], max_length=200)
    cooldown: int = Field(default=5, ge=0)
    """Steps after a nudge before another condition may bring one."""
    cap: int = Field(default=10, ge=0)
    """Of nudges and denials in one session."""
    expiry: float = Field(default=600, gt=0, le=86_400)
    """Seconds within which a nudge or denial must be delivered."""
    grace: int = Field(default=20, ge=0)
    """Steps that an agent over its budget may make after a person has let it go on, before its ladder begins again."""
    holdout: float = Field(default=0, ge=0, lt=1)
    """The share of sessions that the rules leave alone, to compare with."""

    def grace_for(self, kind: str) -> int:
        """The steps between a halt that was lifted and the new start of its ladder."""
        return LAPS_AFTER_A_HALT if kind == "stuck" else self.grace

    def rule_for(self, kind: str, name: str | None, tags: Mapping[str, str]) -> PolicyRule | None:
        """The first rule that covers this alert, defect or finding.

        >>> Policy(rules=[PolicyRule(name="lab", alert="stuck", tags={"team": "lab*"}, ladder=[])]).rule_for(
        ...     "stuck", None, {"team": "search"}).name
        'default'
        """
        if kind == FINISHED:
            return _WHEN_FINISHED
        return next((rule for rule in (*self.rules, *DEFAULT_RULES) if rule.covers(kind, name, tags)), None)
