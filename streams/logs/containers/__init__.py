"""Logs that are not one file of JSON."""

from pathlib import Path

from stallwatch.streams.logs.containers.atif_continuation import AtifContinuation
from stallwatch.streams.logs.containers.base import Container
from stallwatch.streams.logs.containers.cline_task import ClineTaskFiles
from stallwatch.streams.logs.containers.openclaw_database import OpenClawDatabase
from stallwatch.streams.logs.containers.opencode_database import OpenCodeDatabase
from stallwatch.streams.logs.containers.openhands_events import OpenHandsEvents
from stallwatch.streams.logs.containers.openhands_folder import OpenHandsFolder

CONTAINERS: tuple[type[Container], ...] = (
    OpenCodeDatabase,
    OpenClawDatabase,
    OpenHandsFolder,
    OpenHandsEvents,
    AtifContinuation,
    ClineTaskFiles,
)


def container_of(file: Path) -> tuple[type[Container], Path] | None:
    """The kind and the path of the container that this file is, or is part of."""
    for kind in CONTAINERS:
        if path := kind.holding(file):
            return kind, path
    return None
