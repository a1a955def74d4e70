"""The brief on a terminal."""

from collections.abc import Iterator, Mapping

from rich.console import Group, RenderableType
from rich.text import Text

from stallwatch.batch.brief import Brief
from stallwatch.batch.formats import local_moment
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import shortened, text
from stallwatch.dashboards.wording import brief as wording
from stallwatch.dashboards.wording.brief import Item, Section
from stallwatch.dashboards.wording.ids import short_ids
from stallwatch.dashboards.wording.tables import log_name

# In characters.
ID_ROOM = 36
PROJECT_ROOM = 20
LEAST_TITLE = 40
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
    items = [*section.items, *(section.rest if shows_all else ())]
    margin = screen.GAP + max((len(item.figure) for item in items), default=0)
    room = max(PROJECT_ROOM, screen.width() - margin - screen.GAP)
    for item in items:
        figure = item.figure
        for line in _lines(item, names, room, shows_all):
            yield Text.assemble((figure.rjust(margin), "bold"), " " * screen.GAP, line)
            figure = ""
    for note in section.notes:
        yield text(f"  {note}", "green")
    if section.rest and not shows_all:
        yield Text(f"  {len(section.rest):,} more: --all lists them.", "dim")


def _lines(item: Item, names: Mapping[str, str], room: int, shows_all: bool) -> Iterator[Text]:
    title = Text.assemble(text(item.title, "bold"))
    if about := _about(item, names):
        note = text(about, "dim")
        left = room - note.cell_len - screen.GAP
        if item.session and not shows_all:
            title.truncate(left if left >= LEAST_TITLE else room, overflow="ellipsis")
        title.append("  " if title.cell_len <= left else "\n").append(note)
    yield from screen.wrapped(title, room)
    for detail in item.details:
        line = text(detail.text, _STYLES[detail.tone])
        if detail.may_be_cut and not shows_all:
            line.truncate(room, overflow="ellipsis")
        yield from screen.wrapped(line, room)
    if item.suggestion:
        yield from screen.wrapped(text(f"{wording.SUGGESTION} {item.suggestion}", "green"), room)


def _about(item: Item, names: Mapping[str, str]) -> str:
    """Where to find it."""
    if item.session:
        project = item.project and shortened(item.project, PROJECT_ROOM)
        return ", ".join(filter(None, (project, local_moment(item.time), names[item.session])))
    if item.examples:
        return f"as in {names[item.examples[0].session]}, step {item.examples[0].step}"
    return ""
