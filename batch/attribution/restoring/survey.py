"""What restoring a session would take, from its log alone."""

from pydantic import BaseModel

from stallwatch.batch.attribution.bisection.result import Unrestored
from stallwatch.batch.attribution.restoring.calls import Call
from stallwatch.batch.attribution.restoring.plans import Edits, Lost, Rerun, plan_of


class Survey(BaseModel):
    """The calls that may have written."""

    edits: int = 0
    commands: int = 0
    unrestored: list[Unrestored] = []
    """Those that can be neither applied nor run again. Others may still go otherwise than in the log."""


def survey(calls: list[Call], cwd: str) -> Survey:
    found = Survey()
    for call in calls:
        match plan_of(call, cwd):
            case Edits():
                found.edits += 1
            case Rerun():
                found.commands += 1
            case Lost(why, files, may_write_others) if may_write_others or files:
                found.unrestored.append(Unrestored(**call.place.model_dump(), why=why))
    return found
