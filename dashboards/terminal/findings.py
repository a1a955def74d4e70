"""A session's findings, by kind."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import BAND_STYLES, text
from stallwatch.dashboards.wording.findings import Concern, all_concerns, concerns, cost_in_words, coverage
from stallwatch.monitor.record import Finding, Record
from stallwatch.monitor.text import counted


def main_findings(record: Record) -> Iterator[RenderableType]:
    """Examples of what is likely and matters, and a note on what is left out."""
    shown = concerns(record)
    for concern in shown:
        yield _block(concern, concern.examples, record)
    listed = sum(len(concern.examples) for concern in shown)
    left_out = len(record.findings) + len(record.control_findings) + len(record.integrity_findings) - listed
    lines = [] if shown else [Text("No finding is worth a look.")]
    names = {concern.name for concern in shown}
    banded = [
        f"{name} ({defect.band})" for name, defect in record.defects.items() if defect.in_band and name not in names
    ]
    if banded:
        lines.append(text(f"In a band, with no finding that matters: {', '.join(banded)}.", "dim"))
    more = f" and {counted(left_out, 'more finding')}" if left_out else ""
    yield Group(*lines, Text(f"{coverage(record)} --findings adds the scorecard{more}.", "dim"))


def every_finding(record: Record) -> Iterator[RenderableType]:
    for concern in all_concerns(record):
        yield _block(concern, concern.findings, record)


def _block(concern: Concern, listed: list[Finding], record: Record) -> Group:
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for finding in listed:
        cost = cost_in_words(finding.cost, record) if len(concern.findings) > 1 else ""
        grid.add_row(f"step {finding.step}", Text.assemble(_why(finding), (f" ({cost})" if cost else "", "dim")))
    if concern.cost:
        grid.add_row("cost", Text(concern.cost))
    if concern.remedy:
        grid.add_row("to do", Text(concern.remedy))
    return Group(_heading(concern), screen.indented(grid))


def _heading(concern: Concern) -> Text:
    exempted = sum(finding.exempt is not None for finding in concern.findings)
    facts = [counted(len(concern.findings) - exempted, "finding")]
    if exempted:
        facts.append(f"{exempted:,} exempted")
    if concern.band != "none":
        facts += [concern.band, concern.likelihood]
    return Text.assemble(text(concern.name, f"bold {BAND_STYLES[concern.band]}"), (f"  {', '.join(facts)}", "dim"))


def _why(finding: Finding) -> Text:
    why = f"{finding.grade.capitalize()}: {finding.why}" if finding.grade else finding.why
    if finding.label is False:
        return text(f"{why} Marked as wrong.", "dim")
    return text(f"{why} Exempt: {finding.exempt}.", "dim") if finding.exempt else text(why)
