"""A bisection, as it is printed and stored. docs/attribution.md explains the main fields."""

from typing import Literal

from pydantic import BaseModel


class Place(BaseModel):
    """A step of the session. What a sub-agent did counts to the step that started it."""

    step: int
    """0 is the start."""
    agent: str | None = None
    agent_step: int | None = None
    by_person: bool = False
    """The state is a snapshot's, after that step. No logged step made its changes."""

    @property
    def name(self) -> str:
        if self.by_person:
            return f"the changes that no step made after step {self.step}"
        if self.agent:
            return f"step {self.step} (its sub-agent's step {self.agent_step})"
        return f"step {self.step}" if self.step else "the start"

    @property
    def when(self) -> str:
        return f"after {self.name}" if self.step or self.by_person else "at the start"


class CheckedState(Place):
    """How the check went on the files as they were there."""

    outcome: float
    """The mean of its runs."""
    runs: int
    sure: bool = True
    """If not, the check may have depended on something that could not be restored."""
    tests_passed: int | None = None
    timed_out: bool = False
    files: list[str] = []
    """The first of those that changed there."""


class Unrestored(Place):
    """A step that could not be done again as it was logged."""

    why: str


class ChangedFile(BaseModel):
    """The lines that a step added to a file and deleted from it. None for a binary file."""

    path: str
    added: int | None
    deleted: int | None


class Change(Place):
    """What was done where the check began to fail."""

    action: str
    files: list[ChangedFile]


class Quotes(BaseModel):
    """What a bisection has of the files themselves. It stays on this machine, beside the snapshots."""

    diff: str | None = None
    """That of `change`, redacted."""
    check_said: str | None = None
    patch: str | None = None
    """The file that leads from the start to the best state."""
    back_patch: str | None = None
    """The file that leads back to it from the end."""


class Bisection(BaseModel):
    """All that the check has shown on the states of one session."""

    v: Literal[1] = 1
    session: str
    broke: int | None = None
    last_good: int | None = None
    suspect: int | None = None
    """The step that would be `broke`, if the restoration could be trusted there."""
    checks: list[CheckedState]
    diverged: list[int]
    unrestored: list[Unrestored]
    flaky: list[int] = []
    """The steps after which the check both passed and failed."""
    verdict: str = ""
    warnings: list[str] = []
    test: str
    start: str
    change: Change | None = None
    best: CheckedState | None = None
