"""What a session's detectors have measured, and what its relatives need to know of it."""

from typing import NamedTuple

from pydantic import BaseModel

from stallwatch.monitor.record import Band


class Measures(BaseModel, frozen=True):
    evidence: dict[str, float]
    """The most that `stuck` and each observable defect have had."""
    control: dict[str, float]
    """The parts that the log shows, before the defects' risks lower them."""
    bands: dict[str, Band] = {}
    """Those that were held after the last step."""


class Edit(NamedTuple):
    step: int
    time: float | None
    path: str


class Delegation(NamedTuple):
    step: int
    call_id: str | None
    child: str | None
    role: str
    """What the call says the sub-agent is, or is for."""


class Member(BaseModel, frozen=True):
    root: str
    measures: Measures
    spawned_by: str | None = None
    role: str = ""
    """The start of its brief, and its tag `role`."""
    delegations: list[Delegation] = []
    edits: list[Edit] = []
    passes_on: bool | None = None
    """Whether it only handed back one call's result. None until it has replied."""
