"""Finds the runs that a command is about."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli import progress
from stallwatch.cli.common import PATH, say
from stallwatch.cli.journal import is_path, open_journal, stored_id

if TYPE_CHECKING:
    from stallwatch.batch.runs.run import Run
    from stallwatch.batch.runs.selection import Selection
    from stallwatch.settings import Settings
    from stallwatch.streams.store.journal import Journal

paths = click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
where = click.option("--where", default="", metavar="SELECTION", help="Only some sessions, as config=new*,since=7d.")


class Sources:
    def __init__(self, settings: Settings, manifest: Path | None, with_text: bool = False) -> None:
        self.faulty = False
        """Whether a log could not be read. That has been said, and the others were used."""
        self._settings = settings
        self._manifest = manifest
        self._with_text = with_text
        self._read: dict[tuple[Path, ...], list[Run]] = {}
        self._from_logs: set[int] = set()

    def runs(self, paths: Sequence[Path], where: str = "") -> list[Run]:
        """Those of the store, if there are no paths."""
        from stallwatch.batch.runs.selection import Selection
        from stallwatch.monitor.errors import UserError

        selected = Selection(where, datetime.now(UTC))
        runs = [run for run in self._in_logs(tuple(paths)) if selected(run.record)] if paths else self._stored(selected)
        if not runs and self.faulty:
            raise SystemExit(2)
        if not runs:
            raise UserError(f"No {'' if paths else 'stored '}session fits `{where}`." if where else "No sessions yet.")
        return runs

    def side(self, text: str, logs: Sequence[Path] = ()) -> list[Run]:
        """A path, a stored session, or a selection from `logs` or else the store."""
        if not text.strip():
            raise click.UsageError("A side is empty; give a path or a selection.")
        if "=" in text and "/" not in text.partition("=")[0] and not os.path.lexists(text):
            return self.runs(logs, text)
        return self.session(text) or self.runs([Path(text)])

    def session(self, target: str) -> list[Run]:
        """A stored session with its sub-agents. Nothing if the target is a path, or there is no store."""
        from stallwatch.batch.runs.stored import with_helpers

        if is_path(target) or not self._settings.has_store:
            return []
        return with_helpers(self._journal, stored_id(self._settings, target))

    def with_text(self, run: Run) -> Run:
        """A log's text is kept as it is read, and the store's is fetched when it is needed."""
        from stallwatch.batch.runs.stored import with_text

        return run if id(run) in self._from_logs else with_text(self._journal, run)

    @cached_property
    def _journal(self) -> Journal:
        return open_journal(self._settings)

    def _in_logs(self, paths: tuple[Path, ...]) -> list[Run]:
        from stallwatch.batch.runs.run import TracingScan, traced
        from stallwatch.cli.logs import open_logs

        if paths not in self._read:
            logs = open_logs(paths, self._manifest, self._settings.passing_intake())
            idle, watching = self._settings.idle, self._settings.watching()
            parts = logs.map(partial(traced, idle=idle, now=time.time(), watching=watching, with_text=self._with_text))
            scanning = TracingScan(idle)
            for part in progress.reading(logs, parts):
                scanning.join(part)
            for fault in scanning.faults:
                say(fault)
            self._read[paths], self.faulty = scanning.runs(), self.faulty or logs.faulty
            self._from_logs.update(map(id, self._read[paths]))
        return self._read[paths]

    def _stored(self, selected: Selection) -> list[Run]:
        from stallwatch.batch.runs.stored import selected_ids, stored_runs

        ids = selected_ids(self._journal, selected)
        return list(stored_runs(self._journal, progress.counting(ids, "Loading", hidden=len(ids) < progress.MANY)))
