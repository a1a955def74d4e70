"""A parent and its sub-agents: what each session notes for the others, and who started whom."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import BaseModel

from stallwatch.monitor.record import Band, Finding, Summary


class Measures(BaseModel, frozen=True):
    """What a session's detectors have measured."""

    evidence: dict[str, float]
    """The most that `stuck` and each observable defect have had."""
    control: dict[str, float]
    """The parts of control preservation that the log shows, before the defects' risks lower them."""
    bands: dict[str, Band] = {}
    """Those that were held after the last step."""


class Edit(NamedTuple):
    """A step that wrote a file."""

    step: int
    time: float | None
    path: str


class Delegation(NamedTuple):
    """A step that started a sub-agent."""

    step: int
    call_id: str | None
    child: str | None
    role: str
    """What the call says the sub-agent is, or is for."""


class Member(BaseModel, frozen=True):
    """What the defects that span a family need to know of one session. The journal stores it."""

    root: str
    measures: Measures
    spawned_by: str | None = None
    role: str = ""
    """The start of its brief, and its tag `role`."""
    delegations: list[Delegation] = []
    edits: list[Edit] = []
    passes_on: bool | None = None
    """Whether it only handed back one call's result. None until it has replied."""


@dataclass(frozen=True)
class Relative:
    """One session of a family."""

    summary: Summary
    member: Member
    started_by: Delegation | None
    """The parent's step, if the parent's log shows it."""

    @property
    def role(self) -> str:
        """What its parent and its own brief say that it is for."""
        return f"{self.started_by.role if self.started_by else ''} {self.member.role}"


Family = Mapping[str, Relative]
"""The sessions under one root, by their ids."""


class Assessment(NamedTuple):
    """What one defect that spans a family comes to in one of its sessions."""

    session: str
    evidence: float
    findings: list[Finding]


def families_of(sessions: Mapping[str, tuple[Summary, Member]]) -> list[Family]:
    """Groups sessions by their root, and finds the step that started each sub-agent."""
    made = [(id, delegation) for id, (_, member) in sessions.items() for delegation in member.delegations]
    by_child = {(id, delegation.child): delegation for id, delegation in made if delegation.child}
    by_call = {(id, delegation.call_id): delegation for id, delegation in made if delegation.call_id}
    families: dict[str, dict[str, Relative]] = defaultdict(dict)
    for id in sorted(sessions):
        summary, member = sessions[id]
        parent = summary.parent or ""
        started_by = by_child.get((parent, id)) or by_call.get((parent, member.spawned_by or ""))
        families[member.root][id] = Relative(summary, member, started_by)
    return list(families.values())
