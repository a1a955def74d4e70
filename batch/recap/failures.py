"""The errors of a session, each with what fixed it."""

from typing import NamedTuple

from stallwatch.batch.recap.errors import Error
from stallwatch.batch.recap.fixes import LONGEST, Fix, Repair
from stallwatch.batch.runs.paths import relative
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.results import LOOKS
from stallwatch.monitor.text import digest, excerpt

UNIQUE_ID = 20  # characters; a shorter id of a call may be a count, which each session has


class Failure(NamedTuple):
    """An error at one step."""

    step: int
    time: float
    call: str
    """The same in a session that repeats this one's history, as a fork does."""
    summary: str
    error: Error
    path: str
    """What the call was to look at, within the project."""
    fix: Fix | None = None


class FailureTracker:
    """Follows the steps of a session."""

    def __init__(self) -> None:
        self._failures: list[Failure] = []
        self._working_tools: set[str] = set()
        self._repairs: dict[str, tuple[int, Repair]] = {}
        """By cause, for its latest failure, with that failure's place in the list."""

    def on_step(self, step: Step, errors: list[Error], cwd: str | None, prompt: str) -> None:
        """`prompt` is the session's first."""
        if step.result.worked:
            self._working_tools.add(step.tool)
        causes = {error.cause for error in errors}
        for cause, (place, repair) in list(self._repairs.items()):
            if repair.is_overdue(step):
                del self._repairs[cause]
            elif cause not in causes and (fix := repair.on_step(step, errors)):
                self._failures[place] = self._failures[place]._replace(fix=fix)
                del self._repairs[cause]
        for error in errors:
            self._repairs[error.cause] = len(self._failures), Repair(step, error, cwd)
            self._failures.append(_failure(step, error, cwd, prompt))

    def failures(self) -> list[Failure]:
        return [self._with_hindsight(failure) for failure in self._failures]

    def _with_hindsight(self, failure: Failure) -> Failure:
        fix = failure.fix
        if fix and fix.how == "tool" and fix.failed in self._working_tools:
            return failure._replace(fix=fix._replace(how="detour"))
        return failure


def _failure(step: Step, error: Error, cwd: str | None, prompt: str) -> Failure:
    path = ""
    if error.kind in ("tool", "path") and step.operation in LOOKS and step.result.failure and len(step.targets) == 1:
        path = excerpt(relative(step.targets[0], cwd), LONGEST)
    return Failure(step.number, step.exchange.call.happened, _identity(step, prompt), step.summary, error, path)


def _identity(step: Step, prompt: str) -> str:
    call = step.exchange.call
    if not (call.call_id and call.time):
        return digest(call.session, call.id)
    return digest(call.call_id, str(call.time), step.call_digest, prompt if len(call.call_id) < UNIQUE_ID else "")
