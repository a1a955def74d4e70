"""The scheduled jobs. Each is a file here with `run(context) -> Outcome`, which is imported only to be run."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

MINUTE, HOUR, DAY = 60, 3600, 86400


@dataclass(frozen=True)
class Job:
    every: float
    needs_news: bool = True
    """It has nothing to do until a session is completed."""
    is_set_up: Callable[["Schedule"], object] = lambda schedule: True


JOBS = {
    "drift": Job(MINUTE / 2, needs_news=False) ,
}
