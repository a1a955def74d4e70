"""Where views are printed, and how they are laid out."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

WIDE = 200  # where there is no edge to fold at
GAP = 2  # between columns

Columns = Mapping[str, Sequence[Text]]
"""Each column's cells, by its heading."""


def show(view: RenderableType) -> None:
    _console().print(view)


def width() -> int:
    return _console().width


def as_text(view: RenderableType, width: int = WIDE) -> str:
    console = Console(width=width, color_system=None)
    with console.capture() as captured:
        console.print(view)
    return captured.get()


def table(*columns: Column) -> Table:
    return Table(*columns, box=None, pad_edge=False, header_style="dim")


def table_of(columns: Columns, right: Sequence[str] = ()) -> Table:
    view = table(
        *(Column(Text(name), justify="right" if name in right else "left", overflow="fold") for name in columns)
    )
    for row in zip(*columns.values(), strict=True):
        view.add_row(*row)
    return view


def annotated_table(columns: Columns, right: Sequence[str], notes: Sequence[Text]) -> Group:
    """With a line below each row, across all columns. A table cannot join cells, so each row is one of its own."""
    widths = {heading: _column_width(heading, cells) for heading, cells in columns.items()}
    parts: list[RenderableType] = []
    for number, note in enumerate(notes):
        row = table_of({heading: [cells[number]] for heading, cells in columns.items()}, right)
        row.show_header = number == 0
        for column, width in zip(row.columns, widths.values(), strict=True):
            column.width = width
        parts.append(row)
        if note:
            parts.append(Text.assemble("  ", note, no_wrap=True, overflow="ellipsis"))
    return Group(*parts)


def span(columns: Columns) -> int:
    """The room that they take, with a gap after each."""
    return sum(_column_width(heading, cells) + GAP for heading, cells in columns.items())


def _column_width(heading: str, cells: Sequence[Text]) -> int:
    lines = [Text(heading), *(line for cell in cells for line in cell.split())]
    return max(line.cell_len for line in lines)


def wrapped(text: Text, room: int) -> Iterable[Text]:
    lines = text.wrap(_console(), room, overflow="fold")
    for line in lines:
        line.rstrip()
    return lines


def indented(view: RenderableType) -> Padding:
    return Padding(view, (0, 0, 0, 2), expand=False)


def paragraphs(views: Iterable[RenderableType]) -> Group:
    """With an empty line between each two."""
    parts: list[RenderableType] = []
    for view in views:
        if parts:
            parts.append("")
        parts.append(view)
    return Group(*parts)


def _console() -> Console:
    return Console() if sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdigit() else Console(width=WIDE)
