"""The brief on a terminal."""

from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from stallwatch.batch.brief import Brief
from stallwatch.batch.formats import local_moment
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import shortened, text
from stallwatch.dashboards.wording import brief as wording
from stallwatch.dashboards.wording.brief import Item, Section
from stallwatch.dashboards.wording.ids import short_ids
from stallwatch.dashboards.wording.tables import log_name

ID_ROOM = 36
_STYLES = {"plain": "", "quiet": "dim", "bad": "red"}


def brief_view(brief: Brief, shows_all: bool, names_files: bool) -> Group:
    """`names_files`: the sessions are not in the store, so their files are the way to find them."""
    names = {id: shortened(name, ID_ROOM) for id, name in short_ids(brief.session_ids()).items()}
    if names_files:
        sources = {line.session: line.source for line in brief.sessions}
        sources |= {example.session: example.source for cause in brief.recurring for example in cause.examples}
        names |= {id: log_name(source) for id, source in sources.items() if source and id not in source}
    sections = wording.sections(brief, local_moment)
    views = [Group(*_section(section, names, shows_all)) for section in sections]
    return screen.paragraphs([text(wording.headline(brief, local_moment), "bold"), *views])


def _section(section: Section, names: Mapping[str, str], shows_all: bool) -> Iterator[RenderableType]:
    yield Text.assemble((section.title, "bold underline"), f"  {section.lead}".rstrip())
    table = Table.grid(Column(justify="right", no_wrap=True), Column(overflow="fold"), padding=(0, screen.GAP))
    for item in (*section.items, *(section.rest if shows_all else ())):
        table.add_row(text(item.figure, "bold"), Text("\n").join(_lines(item, names)))
    if section.items:
        yield screen.indented(table)
    for note in section.notes:
        yield screen.indented(text(note, "green"))
    if section.rest and not shows_all:
        yield screen.indented(Text(f"{len(section.rest):,} more: --all lists them.", "dim"))


def _lines(item: Item, names: Mapping[str, str]) -> Iterator[Text]:
    title = text(item.title)
    title.stylize("bold")
    if item.session:
        about = filter(None, (item.project, local_moment(item.time), names[item.session]))
        title.append("  ").append(text(f"({', '.join(about)})", "dim"))
    elif item.examples:
        example = item.examples[0]
        title.append("  ").append(text(f"(as in {names[example.session]}, step {example.step})", "dim"))
    yield title
    yield from (text(detail.text, _STYLES[detail.tone]) for detail in item.details)
    if item.suggestion:
        yield text(f"{wording.SUGGESTION} {item.suggestion}", "green")
