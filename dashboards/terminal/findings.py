"""A session's findings, by kind."""

from collections import defaultdict
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import BAND_STYLES, text
from stallwatch.monitor.record import Defect, Finding, Record
from stallwatch.monitor.text import counted

FIRST = 3  # of each kind


def finding_lists(record: Record, everything: bool) -> Iterator[RenderableType]:
    """Integrity first, then the defects from the riskiest down, then control."""
    by_risk = sorted(record.findings, key=lambda finding: -(record.defect(finding.defect).risk or 0))
    findings = [*record.integrity_findings, *by_risk, *record.control_findings]
    if everything:
        findings += record.exempted
    kinds = defaultdict(list)
    for finding in findings:
        kinds[finding.defect].append(finding)
    left_out = 0
    for kind, found in kinds.items():
        listed = found if everything else found[:FIRST]
        left_out += len(found) - len(listed)
        yield Group(_heading(kind, found, record.defect(kind)), screen.indented(_list(listed)))
    more = []
    if left_out:
        more.append(f"{left_out:,} more")
    if record.exempted and not everything:
        more.append(f"{len(record.exempted):,} exempted")
    if more:
        yield Text(f"--findings lists {' and '.join(more)}.", "dim")


def _heading(kind: str, found: list[Finding], defect: Defect) -> Text:
    exempted = sum(finding.exempt is not None for finding in found)
    counts = counted(len(found) - exempted, "finding")
    if exempted:
        counts += f", {exempted:,} exempted"
    return Text.assemble(text(kind, f"bold {BAND_STYLES[defect.band]}"), (f"  {counts}", "dim"))


def _list(found: list[Finding]) -> Table:
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for finding in found:
        why = f"{finding.grade.capitalize()}: {finding.why}" if finding.grade else finding.why
        line = text(f"{why} Exempt: {finding.exempt}.", "dim") if finding.exempt else text(why)
        grid.add_row(f"step {finding.step}", line)
    return grid
