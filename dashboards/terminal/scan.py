"""What `scan` shows a person."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text

from stallwatch.batch.scanning.summary import summarise
from stallwatch.batch.scanning.triage import worst_first
from stallwatch.dashboards import terminal
from stallwatch.dashboards.terminal.screen import paragraphs
from stallwatch.dashboards.terminal.summary import brief_summary, config_keys, whole_summary
from stallwatch.dashboards.terminal.waits import wait_notes
from stallwatch.monitor.record import Record

FEW = 3  # sessions, each of which is shown with its findings


def show_sessions(records: Sequence[Record], limit: int, all_findings: bool) -> None:
    terminal.show(paragraphs(session_parts(records, limit, all_findings, terminal.width())))


def show_summary(records: Sequence[Record]) -> None:
    configs = summarise(records)
    parts = whole_summary(configs, terminal.width()) if configs else [Text("No runs: these are all sub-agents.")]
    terminal.show(paragraphs(parts))


def show_alerts(records: Sequence[Record]) -> None:
    if notes := list(terminal.alert_notes(records)):
        terminal.show(Group(Text(), *notes))


def show_brief_hint(paths: Sequence[str]) -> None:
    terminal.show(Group(Text(), terminal.brief_hint(paths)))


def session_parts(records: Sequence[Record], limit: int, all_findings: bool, width: int) -> Iterator[RenderableType]:
    if len(records) == 1:
        yield terminal.session_card(records[0], all_findings)
        return
    listed = worst_first(records)[:limit]
    configs = summarise(records)
    runs = sum(config.runs for config in configs)
    carded = _with_scorecards(listed, runs, all_findings)
    table = terminal.ranking_table(listed, config_keys(configs), width)
    hints = []
    if len(records) > limit:
        hints.append(f"{len(records) - limit:,} more: --limit N or --all lists them.")
    if not carded:
        hints.append("--findings adds the scorecard and findings of each.")
    yield Group(table, Text(" ".join(hints), "dim")) if hints else table
    if notes := list(terminal.alert_notes([record for record in listed if record not in carded])):
        yield Group(*notes)
    yield from wait_notes([record for record in records if record not in carded])
    for record in carded:
        yield Group(Rule(style="dim"), terminal.session_card(record, all_findings))
    if carded:
        yield Rule(style="dim")
    if runs > 1:
        yield from brief_summary(configs, width)
    yield terminal.tally(records)


def _with_scorecards(listed: Sequence[Record], runs: int, all_findings: bool) -> Sequence[Record]:
    """Nothing is stored for `show` to open, so this is the only place to see a scorecard."""
    if all_findings or len(listed) <= FEW:
        return listed
    if runs == 1:
        return [record for record in listed if not record.parent]
    return []
