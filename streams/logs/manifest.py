"""A CSV file that adds what logs lack: `config`, `task`, `outcome` and `scenario`, by `path`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.text import digest
from stallwatch.streams.logs.sheets import rows_of

_OUTCOMES = {"pass": "pass", "passed": "pass", "fail": "fail", "failed": "fail", "": ""}
_COLUMNS = ("config", "task", "outcome", "scenario")


class Manifest:
    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._rows: dict[Path, dict[str, str]] = {}
        if file:
            self._load(file)
            self._version = file.stat().st_mtime_ns

    def events(self, log: Path, last: Event) -> Iterator[dict[str, Any]]:
        """For the session whose last event in that log is `last`. A manifest saved anew gives new ids, and so wins."""
        row = self._rows.get(log.resolve()) if self._rows else None
        if row is None:
            return
        id = f"manifest:{self._version}:{digest(*row.values())}"
        envelope = last.model_dump(include={"v", "session", "parent", "root"}) | {"seen": last.seen or last.time}
        facts = {"config": row["config"] or None, "task": row["task"] or None}
        tags = {"scenario": row["scenario"]} if row["scenario"] else None
        yield {**envelope, "id": id, "type": "session", **facts, "tags": tags}
        if row["outcome"]:
            yield {**envelope, "id": f"{id}.outcome", "type": "outcome", "outcome": row["outcome"]}

    def missing(self) -> str | None:
        """A warning, since a mistyped path would otherwise leave its run without an outcome, unnoticed."""
        paths = [path for path in self._rows if not path.exists()]
        return f"{self._file}: {len(paths)} of its paths name no file, such as {paths[0]}." if paths else None

    def _load(self, file: Path) -> None:
        for where, cells in rows_of(file, "path", _COLUMNS):
            # A no-break space or a line break in a name must not make a second config or scenario of it.
            row = {name: " ".join(cells.get(name, "").split()) for name in _COLUMNS}
            try:
                row["outcome"] = outcome_in(row["outcome"])
                path = (file.parent / cells.get("path", "").replace("\\", "/")).resolve()
            except (UserError, ValueError) as error:
                raise UserError(f"{where}: {error}") from None
            if cells.get("path") and self._rows.setdefault(path, row) != row:
                raise UserError(f"{where}: {cells['path']} is listed twice, with different values.")


def outcome_in(cell: str) -> str:
    if cell.lower() not in _OUTCOMES:
        raise UserError(f"the outcome is {cell!r}, but must be pass, fail or empty.")
    return _OUTCOMES[cell.lower()]
