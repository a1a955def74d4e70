"""A CSV file that adds what logs lack: `config`, `task`, `outcome` and `scenario`, by `path`."""

from dataclasses import dataclass
from pathlib import Path

from stallwatch.monitor.errors import UserError
from stallwatch.streams.logs.results.listing import ListedRun, absolute, saved_at
from stallwatch.streams.logs.sheets import rows_of

_OUTCOMES = {"pass": "pass", "passed": "pass", "fail": "fail", "failed": "fail", "": ""}
_COLUMNS = ("config", "task", "outcome", "scenario")


@dataclass(frozen=True)
class ManifestRow:
    """One run of a manifest."""

    path: Path
    real_path: Path
    """With its links followed."""
    listing: ListedRun


class Manifest:
    """The user's own list of runs."""

    def __init__(self, file: Path | None = None) -> None:
        self.file = file
        self._rows: dict[Path, ManifestRow] = {}
        if file:
            self._load(file)

    @property
    def rows(self) -> list[ManifestRow]:
        return list(self._rows.values())

    def row_of(self, log: Path) -> ManifestRow | None:
        """The row that names the log, or else the nearest folder around it."""
        if not self._rows:
            return None
        real = log.resolve()
        return next((self._rows[place] for place in (real, *real.parents) if place in self._rows), None)

    def _load(self, file: Path) -> None:
        version = saved_at(file)
        for where, cells in rows_of(file, "path", _COLUMNS):
            # A no-break space or a line break in a name must not make a second config or scenario of it.
            named = {name: " ".join(cells.get(name, "").split()) for name in _COLUMNS}
            path = file.parent / cells.get("path", "").replace("\\", "/")
            try:
                outcome = outcome_in(named["outcome"])
                real_path = path.resolve()
            except (UserError, ValueError) as error:
                raise UserError(f"{where}: {error}") from None
            tags = {"scenario": named["scenario"]} if named["scenario"] else {}
            listing = ListedRun(named["config"] or None, named["task"] or None, outcome or None, tags, version)
            row = ManifestRow(absolute(path), real_path, listing)
            if cells.get("path") and self._rows.setdefault(real_path, row).listing != listing:
                raise UserError(f"{where}: {cells['path']} is listed twice, with different values.")


def outcome_in(cell: str) -> str:
    if cell.lower() not in _OUTCOMES:
        raise UserError(f"the outcome is {cell!r}, but must be pass, fail or empty.")
    return _OUTCOMES[cell.lower()]
