"""The scheduled jobs, and their settings. Each is a file here with `run(Context) -> JobResult`."""

from datetime import UTC, datetime, time
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from stallwatch.batch.runs.selection import Selection
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.prices import Price

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Period = Annotated[float, Field(ge=0, le=366 * DAY)]
Limit = Annotated[float, Field(gt=0, le=1e6)]


def _checked(selection: str) -> str:
    try:
        Selection(selection, datetime.now(UTC))
    except UserError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return selection


class Schedule(BaseModel, extra="forbid", frozen=True):
    """The seconds between two runs of each job; 0 switches it off."""

    drift: Period = MINUTE / 2
    post_mortems: Period = MINUTE / 2
    fingerprints: Period = DAY
    digest: Period = DAY
    bisection: Period = MINUTE
    attribution: Period = MINUTE
    reviews: Period = DAY
    retention: Period = HOUR


class Checking(BaseModel, extra="forbid", frozen=True):
    """Which sessions a job takes, and how it checks their files."""

    where: Annotated[str, AfterValidator(_checked)] = ""
    test: str | None = None
    task: Path | None = None
    protect: tuple[str, ...] = ()
    mounts: tuple[Path, ...] = ()
    image: str | None = None
    max_memory: Limit | None = None
    max_processes: int | None = Field(default=None, ge=1)
    max_disk: Limit | None = None


class Bisecting(Checking, frozen=True):
    """One rule of the job `bisection`. It needs no model, so its only budget is time."""

    max_minutes: Limit = 30
    """For one session."""

    @model_validator(mode="after")
    def _has_check(self) -> "Bisecting":
        if not (self.test or self.task):
            raise ValueError("a bisection needs a `test`, or a `task` that has one")
        return self


class Replaying(Checking, frozen=True):
    """The settings of the job `attribution`. Replays cost money, so the runner and the budget have no default."""

    runner: str = Field(min_length=1)
    budget: int = Field(ge=1, le=10**6)
    sessions_a_day: int = Field(default=1, ge=1)
    max_usd: Limit | None = None
    max_minutes: Limit = 120
    jobs: int = Field(default=4, ge=1, le=256)
    model: str | None = None
    model_url: str | None = None


class Reviewing(BaseModel, extra="forbid", frozen=True):
    """The settings of the job `reviews`. Without a judge, nothing leaves the machine."""

    a: Annotated[str, Field(min_length=1), AfterValidator(_checked)]
    b: Annotated[str, Field(min_length=1), AfterValidator(_checked)]
    judge: str | None = None
    judge_url: str | None = None
    most: int = Field(default=20, ge=1)
    room: int = Field(default=120_000, ge=2000)


class JobSettings(BaseModel):
    """The part of the settings that the jobs are given."""

    schedule: Schedule = Schedule()
    digest_at: time = time(8)
    """On this machine's clock, unless it has a zone. It holds where the digest's period is whole days."""
    keep_days: Annotated[float, Field(ge=1, le=36500)] | None = None
    """At least a day, since the daily budgets are sums over stored sessions."""
    bisect: Annotated[
        list[Bisecting], BeforeValidator(lambda rules: [rules] if isinstance(rules, dict) else rules)
    ] = []
    replay: Replaying | None = None
    review: Reviewing | None = None
    prices: dict[str, Price] = {}

    def bisecting(self) -> list[Bisecting]:
        """The rules, of which a session takes the first that fits. The check of the replays is one too."""
        if not (self.replay and (self.replay.test or self.replay.task)):
            return self.bisect
        return [*self.bisect, Bisecting(**self.replay.model_dump(include=set(Checking.model_fields)))]

    def periods(self) -> dict[str, float]:
        """The seconds between two runs of each job. It is 0 also for a job that lacks its settings."""
        needs = {
            "retention": self.keep_days,
            "bisection": self.bisecting(),
            "attribution": self.replay,
            "reviews": self.review,
        }
        return {job: every if needs.get(job, True) else 0 for job, every in self.schedule}
