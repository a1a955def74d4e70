"""A CSV file that adds what logs lack: `config`, `task`, `outcome` and `scenario`, by `path`."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Event
from stallwatch.monitor.text import digest

_OUTCOMES = {"pass": "pass", "passed": "pass", "fail": "fail", "failed": "fail", "": ""}
_COLUMNS = ("config", "task", "outcome", "scenario")


class Manifest:
    def __init__(self, file: Path | None = None) -> None:
        self._file = file
        self._rows: dict[Path, dict[str, str]] = {}
        if file is None:
            return
        try:
            self._load(file)
            self._version = file.stat().st_mtime_ns
        except OSError as error:
            raise UserError(f"{file}: {(error.strerror or 'cannot be read').lower()}.") from None
        except csv.Error as error:
            raise UserError(f"{file}: not valid CSV ({error}); look for a quote that is not closed.") from None
        except ValueError:
            raise UserError(f"{file}: not CSV in UTF-8; save it as “CSV UTF-8”.") from None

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
        text = file.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t":
            rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
            # A title may stand above the header.
            names = ([cell.strip().lower() for cell in row] for row in rows)
            with suppress(csv.Error):  # quotes only make sense with the right delimiter
                if header := next((row for row in names if "path" in row), None):
                    break
        else:
            raise UserError(f"{file}: no column is named `path`.")
        if not set(header) & set(_COLUMNS):
            raise UserError(f"{file}: no column is named `config`, `task`, `outcome` or `scenario`.")
        for cells in rows:
            cell = dict(zip(header, map(str.strip, cells), strict=False))
            # A no-break space or a line break in a name must not make a second config or scenario of it.
            row = {name: " ".join(cell.get(name, "").split()) for name in _COLUMNS}
            where = f"{file}, line {rows.line_num}"
            if row["outcome"].lower() not in _OUTCOMES:
                raise UserError(f"{where}: the outcome is {row['outcome']!r}, but must be pass, fail or empty.")
            row["outcome"] = _OUTCOMES[row["outcome"].lower()]
            if not cell.get("path"):
                continue
            path = (file.parent / cell["path"].replace("\\", "/")).resolve()
            if self._rows.setdefault(path, row) != row:
                raise UserError(f"{where}: {cell['path']} is listed twice, with different values.")
