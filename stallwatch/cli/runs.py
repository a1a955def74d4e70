"""Finds the runs that a command is about, in logs or in the store."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import PATH, say
from stallwatch.cli.journal import find_session, open_journal
from stallwatch.cli.logs import open_logs

if TYPE_CHECKING:
    from stallwatch.batch.attribution.diagnosis import Diagnosis
    from stallwatch.batch.runs.run import Run
    from stallwatch.batch.runs.selection import Selection
    from stallwatch.batch.runs.trajectory import Trajectory
    from stallwatch.settings import Settings
    from stallwatch.streams.logs.files import Logs
    from stallwatch.streams.store.journal import Journal

optional_paths = click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
where = click.option("--where", default="", metavar="SELECTION", help="Only some sessions, as config=new*,since=7d.")

NAMED = 3  # sessions, in a message that there are several


class RunFinder:
    """Turns what a person typed into runs: paths of logs, a selection, or the start of a stored session's id.

    A command that needs no scores asks for trajectories, which are read without running the detectors.
    """

    def __init__(self, settings: Settings, manifest: Path | None, with_text: bool = False) -> None:
        self._settings = settings
        self._manifest = manifest
        self._with_text = with_text
        self._opened: list[Logs] = []
        self._scanned: dict[tuple[Path, ...], list[Run]] = {}
        self._from_logs: set[int] = set()

    @property
    def faulty(self) -> bool:
        """Whether a log could not be read. That has been said, and the others were used."""
        return any(logs.faulty for logs in self._opened)

    @property
    def console(self) -> str | None:
        """The address at which a report can link to the runs. None if any came from a log."""
        return None if self._opened else self._settings.console_url

    def runs(self, paths: Sequence[Path], where: str = "") -> list[Run]:
        """The runs that fit `where`, in the logs at `paths` or else in the store. There is at least one."""
        from stallwatch.batch.runs.selection import Selection
        from stallwatch.monitor.errors import UserError

        selected = Selection(where, datetime.now(UTC))
        runs = [run for run in self._in_logs(tuple(paths)) if selected(run.record)] if paths else self._stored(selected)
        if runs:
            return runs
        if self.faulty:
            sys.exit(2)
        if not where:
            raise UserError("No sessions yet.")
        raise UserError(f"No {'session' if paths else 'stored session'} fits `{where}`.")

    def recent_runs(self, paths: Sequence[Path], changed_since: float | None) -> list[Run]:
        """Those in the logs that have changed since then, which may be none."""
        runs = self._scan(self._open(paths, changed_since))
        if self.faulty and not runs:
            sys.exit(2)
        return runs

    def side(self, text: str, logs: Sequence[Path] = ()) -> list[Run]:
        """One side of a comparison: a path, a stored session, or a selection from `logs` or else the store."""
        if not text.strip():
            raise click.UsageError("A side is empty; give a path or a selection.")
        if _is_selection(text):
            return self.runs(logs, text)
        return self.session(text) or self.runs([Path(text)])

    def session(self, target: str) -> list[Run]:
        """A stored session with its sub-agents. Nothing if the target is a path, or there is no store."""
        from stallwatch.batch.runs.stored import with_helpers

        if _is_path(target) or not self._settings.has_store:
            return []
        return with_helpers(self._journal, self._stored_id(target))

    def with_text(self, run: Run) -> Run:
        """A log's text is kept as it is read, and the store's is fetched when it is needed."""
        from stallwatch.batch.runs.stored import with_text

        return run if id(run) in self._from_logs else with_text(self._journal, run)

    def trajectories(
        self, paths: Sequence[Path], doing: str = "Scanning", writes: bool = False
    ) -> Iterator[Trajectory]:
        """The sessions with steps in the logs at `paths`, as they are read. The rest is for `progress.reading`."""
        logs = self._open(paths)
        return progress.reading(logs, _trajectories_in(logs), doing, writes)

    def diagnosed(self, target: str, session: str | None) -> tuple[Trajectory, Diagnosis]:
        """The one session that `target` means, with its sub-agents. `session` chooses among several in a log."""
        from stallwatch.batch.attribution.diagnosis import Diagnosis
        from stallwatch.batch.runs.originals import RememberingIntake
        from stallwatch.batch.runs.stored import stored_family, with_helpers

        if _is_path(target):
            return self._diagnosed_log(Path(target), session)
        stored_id = self._stored_id(target)
        run, *helpers = with_helpers(self._journal, stored_id)
        intake = RememberingIntake(self._settings.known_key() or b"")
        return stored_family(run, helpers, intake), Diagnosis.of_runs(run, helpers)

    def _diagnosed_log(self, path: Path, session: str | None) -> tuple[Trajectory, Diagnosis]:
        from stallwatch.batch.attribution.diagnosis import Diagnosis
        from stallwatch.batch.runs.families import histories_of, logs_of_helpers, with_family
        from stallwatch.batch.runs.originals import RememberingIntake
        from stallwatch.batch.runs.stored import events_in
        from stallwatch.batch.runs.traces import trace_of
        from stallwatch.batch.runs.trajectory import Trajectory

        intake = RememberingIntake(os.urandom(32), self._settings.prices)
        logs = open_logs((path,), self._manifest, intake)
        histories = [history for file in logs for history in histories_of(chain.from_iterable(file)).values()]
        if logs.faulty:
            sys.exit(2)  # a prefix with a hole in it would mislead
        read = [Trajectory.of(history) for history in histories]
        own = _choose([trajectory for trajectory in read if trajectory.steps], str(path), session)
        family = {
            one.session: history for one, history in zip(read, histories, strict=True) if one.session != own.session
        }
        if path.is_file() and any(step.call.meaning.operation == "spawn" for step in own.steps):
            beside = histories_of(events_in(logs_of_helpers(path, own.session), intake))
            read += [Trajectory.of(history) for id, history in beside.items() if id not in family]
            family = beside | family
        family[own.session] = next(history for one, history in zip(read, histories, strict=False) if one is own)
        trajectory = with_family(own, read, intake)
        recaps = {one.session: trace_of(family[one.session]).recap for one in (own, *trajectory.helpers)}
        # Hooks tell the commit on which it began, which a log does not.
        if stored := list(self._journal.events(own.session)) if self._settings.has_store else []:
            known = {name: value for name, value in own.facts.items() if value is not None}
            trajectory = replace(trajectory, facts=Trajectory.of(stored).facts | known)
        return trajectory, Diagnosis.of(own.session, recaps)

    @cached_property
    def _journal(self) -> Journal:
        return open_journal(self._settings)

    def _open(self, paths: Sequence[Path], changed_since: float | None = None) -> Logs:
        logs = open_logs(tuple(paths), self._manifest, self._settings.passing_intake(), changed_since)
        self._opened.append(logs)
        return logs

    def _in_logs(self, paths: tuple[Path, ...]) -> list[Run]:
        if paths not in self._scanned:
            self._scanned[paths] = self._scan(self._open(paths))
            self._from_logs.update(map(id, self._scanned[paths]))
        return self._scanned[paths]

    def _scan(self, logs: Logs) -> list[Run]:
        from stallwatch.batch.runs.run import TracingScan, traced

        idle = self._settings.idle
        config = self._settings.engine_config()
        parts = logs.map(partial(traced, idle=idle, now=time.time(), watching=config, with_text=self._with_text))
        scan = TracingScan(idle)
        for part in progress.reading(logs, parts):
            scan.join(part)
        for fault in scan.faults:
            say(fault)
        return scan.runs()

    def _stored(self, selected: Selection) -> list[Run]:
        from stallwatch.batch.runs.stored import selected_ids, stored_runs

        ids = selected_ids(self._journal, selected)
        return list(stored_runs(self._journal, progress.counting(ids, "Loading", hidden=len(ids) < progress.MANY)))

    def _stored_id(self, target: str) -> str:
        from stallwatch.monitor.errors import UserError
        from stallwatch.monitor.sources.intake import storable

        root, _, _ = storable(target).partition(":")
        if not self._settings.has_store or not self._journal.ids(root, limit=1):
            raise UserError(f"{target}: no such file or directory, and no stored session.")
        return find_session(self._journal, target).session


def _is_path(target: str) -> bool:
    return target == "-" or os.path.lexists(target)


def _is_selection(text: str) -> bool:
    key, equals, _ = text.partition("=")
    return bool(equals) and "/" not in key and not os.path.lexists(text)


def _trajectories_in(logs: Logs) -> Iterator[Trajectory]:
    """Each file is taken by itself."""
    from stallwatch.batch.runs.families import histories_of
    from stallwatch.batch.runs.trajectory import Trajectory

    for batches in logs:
        for history in histories_of(chain.from_iterable(batches)).values():
            trajectory = Trajectory.of(history)
            if trajectory.steps:
                yield trajectory


def _choose(candidates: list[Trajectory], target: str, session: str | None) -> Trajectory:
    """A whole id goes before the start of one, and a session before its sub-agents."""
    from stallwatch.monitor.errors import UserError

    if session:
        exact = [one for one in candidates if one.session == session]
        candidates = exact or [one for one in candidates if one.session.startswith(session)]
    candidates = [one for one in candidates if not one.facts.get("parent")] or candidates
    if not candidates:
        wanted = f"session {session}" if session else "session"
        raise UserError(f"{target}: there is no {wanted} with steps.")
    if len(candidates) > 1:
        some = ", ".join(one.session for one in candidates[:NAMED])
        raise UserError(f"{target}: there are {len(candidates)} sessions, such as {some}; choose one with --session.")
    return candidates[0]
