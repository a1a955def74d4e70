"""Where a result goes: to the terminal, or into a file."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stallwatch.cli.common import say, write_line

if TYPE_CHECKING:
    from stallwatch.dashboards.wording.document import Document


class _NewFile(click.Path):
    """Checked before the work, which may take minutes."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        folder = os.path.dirname(value) or "."
        if not os.path.isdir(folder):
            self.fail(f"there is no folder {folder}.", param, ctx)
        return super().convert(value or ".", param, ctx)


NEW_FILE = _NewFile(path_type=Path, dir_okay=False, readable=False, writable=True, allow_dash=True)
html = click.option("--html", type=NEW_FILE, metavar="FILE", help="Also write a self-contained report.")


def is_piped(*files: Path | None, as_json: bool = False) -> bool:
    """Whether one of them is standard output, where nothing else may then be written."""
    piped = [str(file) for file in files].count("-")
    if piped > 1 or (piped and as_json):
        raise click.UsageError("Only one thing can go to standard output.")
    return bool(piped)


def refuse_to_replace(logs: Sequence[Path], file: Path | None, flag: str) -> None:
    if file and file.is_file() and any(log.is_file() and log.samefile(file) for log in logs):
        raise click.UsageError(f"{flag} {click.format_filename(file)} is one of the logs.")


def save(file: Path, text: str, what: str) -> None:
    from stallwatch.streams.private_files import write_private

    if str(file) == "-":
        write_line(text.rstrip("\n"))
    else:
        write_private(file, text)
        say(f"The {what} is in {file}.")


def present(document: Document, html: Path | None = None, is_quiet: bool = False, console: str | None = None) -> None:
    """Shows it unless standard output is taken, says its warnings, and saves it as a page if asked to."""
    if not is_quiet:
        from stallwatch.dashboards.terminal import screen
        from stallwatch.dashboards.terminal.document import document_view

        screen.show(document_view(document))
    sys.stdout.flush()
    for warning in document.warnings:
        say(warning)
    if html:
        from stallwatch.dashboards.reports.document import document_page

        save(html, document_page(document, console), "report")
