"""The tiers of an attribution on a terminal."""

from itertools import groupby

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.wording.diagnosis import Line, Tier
from stallwatch.monitor.text import printable

MOST_DIFF_LINES = 60
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def tier_view(tier: Tier) -> Group:
    body: list[RenderableType] = [Text(printable(tier.verdict), "bold")]
    body += [Text(printable(f"Warning: {warning}"), "yellow") for warning in tier.warnings]
    body.append(_lines(tier.lines))
    if tier.diff:
        body += ["", _diff(tier.diff)]
    return titled(tier.title, tier.claim, Group(*body))


def titled(title: str, claim: str, body: RenderableType) -> Group:
    return Group(Text(title, "bold underline"), screen.indented(Group(Text(printable(claim), "dim"), body)))


def _lines(lines: list[Line]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for label, group in groupby(lines, lambda line: line.label):
        table.add_row(Text(label), Group(*(Text(printable(line.text)) for line in group)))
    return table


def _diff(diff: str) -> Group:
    lines = [line for line in diff.splitlines() if not line.startswith(("diff --git ", "index "))]
    shown = [Text(printable(line.expandtabs(4)), _COLOURS.get(line[:1], "")) for line in lines[:MOST_DIFF_LINES]]
    if more := lines[MOST_DIFF_LINES:]:
        shown.append(Text(f"And {len(more):,} more lines, which --html and --json have.", "dim"))
    return Group(*shown)
