"""Finds the runs that a command is about."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import PATH
from stallwatch.cli.scan.progress import feed
from stallwatch.cli.store import open_journal

if TYPE_CHECKING:
    from stallwatch.batch.runs import Run
    from stallwatch.batch.selection import Selection
    from stallwatch.settings import Settings

paths = click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
where = click.option("--where", default="", metavar="SELECTION", help="Only some sessions, as config=new*,since=7d.")


class Sources:
    def __init__(self, settings: Settings, manifest: Path | None) -> None:
        self.faulty = False
        """Whether a log could not be read. That has been said, and the others were used."""
        self._settings = settings
        self._manifest = manifest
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

    def _in_logs(self, paths: tuple[Path, ...]) -> list[Run]:
        from stallwatch.batch.runs import TracingScan
        from stallwatch.cli.logs import open_logs

        if paths not in self._read:
            logs = open_logs(paths, self._manifest, self._settings.passing_intake())
            scanning = TracingScan(self._settings.idle, self._settings.watching())
            feed(scanning, logs)
            self._read[paths], self.faulty = scanning.runs(), self.faulty or logs.faulty
        return self._read[paths]

    def _stored(self, selected: Selection) -> list[Run]:
        from stallwatch.batch.stored import selected_runs

        return selected_runs(open_journal(self._settings), selected)
