"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from stallwatch.monitor.errors import UserError


def rows_of(file: Path, key: str, one_of: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place, for messages, and its cells by column. The header is the first row that names `key`."""
    try:
        yield from _rows(file, file.read_text(encoding="utf-8-sig"), key, one_of)
    except OSError as error:
        raise UserError(f"{file}: {(error.strerror or 'cannot be read').lower()}.") from None
    except csv.Error as error:
        raise UserError(f"{file}: not valid CSV ({error}); look for a quote that is not closed.") from None
    except ValueError:
        raise UserError(f"{file}: not CSV in UTF-8; save it as “CSV UTF-8”.") from None


def _rows(file: Path, text: str, key: str, one_of: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        if header := _header(rows, key):
            break
    else:
        raise UserError(f"{file}: no column is named `{key}`.")
    if not set(header) & set(one_of):
        *others, last = (f"`{name}`" for name in one_of)
        raise UserError(f"{file}: no column is named {', '.join(others)} or {last}.")
    for cells in rows:
        where = f"{file}, line {rows.line_num}"
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UserError(f"{where}: more cells than the header has; quote one that holds `{delimiter}`.")
        yield where, dict(zip(header, map(str.strip, cells), strict=False))


def _header(rows: Iterator[list[str]], key: str) -> list[str] | None:
    """Reads up to the row that names `key`."""
    with suppress(csv.Error):  # quotes only make sense with the right delimiter
        for row in rows:
            names = [cell.strip().lower() for cell in row]
            if key in names:
                return names
    return None
