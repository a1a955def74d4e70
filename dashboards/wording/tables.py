"""Tables of plain text, which the terminal, Markdown and HTML each show in their own way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath

from stallwatch.batch.stats import Estimate
from stallwatch.monitor.events import in_utc
from stallwatch.monitor.text import at_least, printable

UNKNOWN = "-"


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: range = range(0)
    """The columns that are set to the right."""
    note: str = ""
    alarming: Sequence[int] = ()
    """The rows to stand out."""


def percent(estimate: Estimate) -> str:
    if estimate.value is None:
        return UNKNOWN
    return f"{estimate.value:.0%}" + (" ({:.0%} to {:.0%})".format(*estimate.interval) if estimate.interval else "")


def dollars(usd: float | None, is_lower_bound: bool = False) -> str:
    return UNKNOWN if usd is None else at_least(f"${usd:,.{3 if 0 < abs(usd) < 0.1 else 2}f}", is_lower_bound)


def figure(number: float | None, form: str = ".2f") -> str:
    return UNKNOWN if number is None else format(number, form)


def whole(number: float | None) -> str:
    return figure(number, ",.0f")


def moment(time: datetime | None) -> str:
    return f"{in_utc(time):%Y-%m-%d %H:%M} UTC" if time else UNKNOWN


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
    rule = ["--:" if column in table.numbers else "---" for column in range(len(table.headings))]
    headings, *rows = ([as_markdown_text(cell) for cell in row] for row in (table.headings, *table.rows))
    for row in table.alarming:
        rows[row] = [cell and f"**{cell}**" for cell in rows[row]]
    lines = (f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
    return "\n\n".join(filter(None, (f"### {table.title}", "\n".join(lines), as_markdown_text(table.note))))
