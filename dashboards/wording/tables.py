"""Tables of plain text, which the terminal, Markdown and HTML each show in their own way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

from stallwatch.batch.formats import UNKNOWN
from stallwatch.monitor.text import printable


class Name(str):
    """A cell that holds one of our own names, such as a defect's. A page puts it into words, and gives its meaning."""


class Reference(str):
    """A cell that names a session or one of its steps. A page makes it a link, and to all else it is plain text."""

    session: str
    step: int | None

    def __new__(cls, text: str, session: str, step: int | None = None) -> Self:
        reference = super().__new__(cls, text)
        reference.session = session
        reference.step = step
        return reference


@dataclass(frozen=True)
class Table:
    """A table whose cells are plain text. One without rows is not shown."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: range = range(0)
    """The columns that are set to the right."""
    note: str = ""
    alarming: Sequence[int] = ()
    """The rows to stand out."""


def log_name(source: str | None) -> str:
    return PurePath(source).name if source else UNKNOWN


def step_range(first: int, last: int) -> str:
    return f"step {first}" if first == last else f"steps {first}–{last}"


def as_markdown_text(text: str) -> str:
    r"""No markup, link, mention or cell's end survives.

    >>> print(as_markdown_text("<b>|[x](y) @me www.a.io 0.5"))
    \<b\>\|\[x\](y) @&#8203;me www\.a.io 0.5
    """
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#!]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))
    return escaped.replace("@", "@&#8203;")


def as_markdown(table: Table) -> str:
    headings = [as_markdown_text(heading) for heading in table.headings]
    rule = ["--:" if column in table.numbers else "---" for column in range(len(headings))]
    lines = [_markdown_row(headings), _markdown_row(rule)]
    for number, row in enumerate(table.rows):
        cells = [as_markdown_text(cell) for cell in row]
        if number in table.alarming:
            cells = [f"**{cell}**" if cell else "" for cell in cells]
        lines.append(_markdown_row(cells))
    blocks = [f"### {table.title}", "\n".join(lines)]
    if table.note:
        blocks.append(as_markdown_text(table.note))
    return "\n\n".join(blocks)


def _markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
