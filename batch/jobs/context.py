"""What a job is given."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stallwatch.batch.jobs import JobSettings
from stallwatch.batch.jobs.reporter import Reporter, Sender
from stallwatch.monitor.teams import Binding
from stallwatch.streams.store.errors import SqlError, Unavailable
from stallwatch.streams.store.jobs import Lease
from stallwatch.streams.store.journal import Journal

log = logging.getLogger(__name__)


class JobRequest(BaseModel):
    """Tells a job's process what to run. It goes by standard input, where no other user can read a password."""

    lease: Lease
    database: str
    is_file: bool
    settings: JobSettings
    notify: list[str] = []
    console_url: str = ""
    teams: dict[str, Binding] = {}
    notify_teams: dict[str, list[str]] = {}
    snapshots: Path | None = None
    redaction_key: str = ""


@dataclass(frozen=True)
class Context:
    """All that one run of a job works with."""

    job: str
    journal: Journal
    settings: JobSettings
    now: float
    memory: dict[str, Any]
    """As its last good run left it."""
    reporter: Reporter
    sender: Sender | None = None
    """None if there is no one to notify."""
    is_on_demand: bool = False
    teams: Mapping[str, Binding] = field(default_factory=dict)
    snapshots: Path | None = None
    redaction_key: str = field(default="", repr=False)
    """With it, a log on this machine gives back what was redacted or cut in its events."""

    @contextmanager
    def isolating(self, session: str) -> Iterator[None]:
        """One session must not hold up all those behind it."""
        try:
            yield
        except (Unavailable, SqlError):
            raise
        except Exception:
            log.exception("The job %s cannot process session %s, and passes it over.", self.job, session)
