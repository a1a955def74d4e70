"""Sentences and tables on a terminal, and files."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stallwatch.cli.common import say, write_line

if TYPE_CHECKING:
    from rich.console import RenderableType

    from stallwatch.dashboards.wording.tables import Table


class _NewFile(click.Path):
    """Checked before the work, which may take minutes."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not os.path.isdir(folder := os.path.dirname(value) or "."):
            self.fail(f"there is no folder {folder}.", param, ctx)
        return super().convert(value or ".", param, ctx)


NEW_FILE = _NewFile(path_type=Path, dir_okay=False, readable=False, writable=True, allow_dash=True)
html = click.option("--html", type=NEW_FILE, metavar="FILE", help="Also write a self-contained report.")


def is_piped(*files: Path | None, as_json: bool = False) -> bool:
    """Whether one of them is standard output, where nothing else may then be written."""
    piped = [str(file) for file in files].count("-")
    if piped + as_json > 1:
        raise click.UsageError("Only one thing can go to standard output.")
    return bool(piped)


def save(file: Path, text: str, what: str) -> None:
    from stallwatch.streams.private_files import write_private

    if str(file) == "-":
        write_line(text.rstrip("\n"))
    else:
        write_private(file, text)
        say(f"The {what} is in {file}.")


def present(
    title: str, verdicts: list[str], warnings: list[str], tables: list[Table], html: Path | None, is_quiet: bool
) -> None:
    if not is_quiet:
        show(verdicts, tables=tables)
    sys.stdout.flush()
    for warning in warnings:
        say(warning)
    if html:
        from stallwatch.dashboards.reports.pages import render

        save(html, render("tables.html", title=title, verdicts=verdicts, warnings=warnings, tables=tables), "report")


def show(verdicts: Iterable[str] = (), notes: Iterable[str] = (), tables: Iterable[Table] = ()) -> None:
    from rich.console import Group
    from rich.text import Text

    from stallwatch.dashboards.terminal import screen
    from stallwatch.monitor.text import printable

    def grid(table: Table) -> RenderableType:
        styles = ["bold red" * (row in table.alarming) for row in range(len(table.rows))]
        columns = {
            heading: [Text(printable(row[column]), style) for row, style in zip(table.rows, styles, strict=True)]
            for column, heading in enumerate(table.headings)
        }
        cells = screen.table_of(columns, [table.headings[column] for column in table.numbers])
        return Group(Text(table.title, "bold"), cells, *([Text(table.note, "dim")] if table.note else []))

    opening = [*(Text(printable(verdict), "bold") for verdict in verdicts), *(Text(printable(note)) for note in notes)]
    screen.show(screen.paragraphs([*([Group(*opening)] if opening else []), *(grid(t) for t in tables if t.rows)]))
