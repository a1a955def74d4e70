"""What a job is given."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from stallwatch.batch.jobs import JobSettings
from stallwatch.streams.jobs import Lease
from stallwatch.streams.journal import Journal


class Order(BaseModel):
    """It reaches the job's process on standard input, where no other user can read the database's password."""

    lease: Lease
    database: str
    is_file: bool
    settings: JobSettings


@dataclass(frozen=True)
class Context:
    job: str
    journal: Journal
    settings: JobSettings
    now: float
    memory: dict[str, Any]
    """As its last good run left it."""
