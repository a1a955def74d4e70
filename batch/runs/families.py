"""Reads a session's trajectory with all that running its steps again needs: its sub-agents, and the whole texts."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stallwatch.batch.runs.originals import RememberingIntake
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.events import Event

HEADER = 2**13  # bytes at the start of a sub-agent's log, in which it names its parent


def histories_of(events: Iterable[Event]) -> dict[str, list[Event]]:
    """The events of each session."""
    histories: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        histories[event.session].append(event)
    return histories


def with_family(own: Trajectory, others: Iterable[Trajectory], intake: RememberingIntake) -> Trajectory:
    """The trajectory with those of the others that lie below it, and with the originals that the intake has seen."""
    children: dict[str | None, list[Trajectory]] = defaultdict(list)
    for other in {other.session: other for other in others if other.session != own.session}.values():
        children[other.facts.get("parent")].append(replace(other, originals=intake.originals))
    helpers = children.pop(own.session, [])
    for helper in helpers:
        helpers += children.pop(helper.session, [])
    return replace(own, helpers=tuple(helpers), originals=intake.originals)


def logs_of_helpers(log: Path, session: str) -> list[Path]:
    """The files that may hold a session's sub-agents: in the folder that is named like its log, or beside that."""
    own_folder = log.with_suffix("")
    below = sorted(own_folder.rglob(f"*{log.suffix}")) if own_folder.is_dir() else []
    return [*below, *(file for file in _siblings(log) if _names(file, session))]


def _siblings(log: Path) -> Iterator[Path]:
    return (file for file in sorted(log.parent.glob(f"*{log.suffix}")) if file != log and os.path.isfile(file))


def _names(file: Path, session: str) -> bool:
    with suppress(OSError), file.open("rb") as log:
        return f'"{session}"'.encode() in log.read(HEADER)
    return False
