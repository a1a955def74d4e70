"""Finds the runs that a command is about."""

from __future__ import annotations

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import PATH
from stallwatch.cli.scan.progress import feed
from stallwatch.cli.store import _find, open_journal

if TYPE_CHECKING:
    from stallwatch.batch.runs import Run
    from stallwatch.batch.selection import Selection
    from stallwatch.settings import Settings
    from stallwatch.streams.journal import Journal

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

    def runs(self, paths: Sequence[Path], where: str = "") -> list[Run]:
        """Those of the store, if there are no paths."""
        from stallwatch.batch.selection import Selection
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
        from stallwatch.batch.stored import with_helpers
        from stallwatch.monitor.errors import UserError
        from stallwatch.monitor.intake import storable

        if target == "-" or os.path.lexists(target) or not (self._settings.database or self._settings.store.exists()):
            return []
        if not self._journal.ids(storable(target).partition(":")[0], limit=1):
            raise UserError(f"{target}: no such file or directory, and no stored session.")
        return with_helpers(self._journal, _find(self._journal, target).session)

    def with_text(self, run: Run) -> Run:
        """A log's text is kept as it is read, and the store's is fetched when it is needed."""
        from stallwatch.batch.stored import with_text

        is_read = any(run is other for runs in self._read.values() for other in runs)
        return run if is_read else with_text(self._journal, run)

    @cached_property
    def _journal(self) -> Journal:
        return open_journal(self._settings)

    def _in_logs(self, paths: tuple[Path, ...]) -> list[Run]:
        from stallwatch.batch.runs import TracingScan
        from stallwatch.cli.logs import open_logs

        if paths not in self._read:
            logs = open_logs(paths, self._manifest, self._settings.passing_intake())
            scanning = TracingScan(self._settings.idle, self._settings.watching(), self._with_text)
            feed(scanning, logs)
            self._read[paths], self.faulty = scanning.runs(), self.faulty or logs.faulty
        return self._read[paths]

    def _stored(self, selected: Selection) -> list[Run]:
        from stallwatch.batch.stored import selected_runs

        return selected_runs(self._journal, selected)
