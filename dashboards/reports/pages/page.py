"""What a report's templates share: its links, its sections and the terms that it must explain."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from markupsafe import Markup

from stallwatch.dashboards.markup import QUOTED, with_code
from stallwatch.dashboards.wording.glossary import MENTION, NAMES, Term, term_of
from stallwatch.dashboards.wording.tables import Name, Reference, Table
from stallwatch.monitor.text import printable

SHORT = 26  # characters, up to which a cell is not wrapped
PHONE = 46  # characters that fit across one

_STEP = re.compile(r"(?<!agent's )\b([Ss]teps? (\d{1,9}))\b")  # "its sub-agent's step 2" is another session's
_LINK = Markup('<a href="{}">{}</a>')


class Column(NamedTuple):
    """How a table's column is set."""

    heading: str
    label: str
    """Stands before each cell on a phone."""
    classes: str


@dataclass
class Page:
    """One report, while it is written."""

    kind: str
    title: str
    console: str | None = None
    """Its address, if the sessions are stored there."""
    session: str | None = None
    """The one that the report is about."""
    steps: int = 0
    """That many of its steps are listed on the page."""
    about: Sequence[str] = ()
    """Short facts, for the line below the title."""
    sections: dict[str, str] = field(default_factory=dict)
    """Titles, by their anchor."""
    terms: set[Term] = field(default_factory=set)
    cases: Collection[str] = ()
    """The other sessions that have a part of their own on the page."""

    def section(self, title: str) -> str:
        """Lists it, and gives its anchor."""
        anchor = _anchor(title)
        if anchor in self.sections:
            anchor += f"-{len(self.sections)}"
        self.sections[anchor] = title
        return anchor

    def case_anchor(self, session: str) -> str:
        return f"session-{quote(session, safe='', errors='replace')}"

    def in_console(self, session: str, step: int | None = None) -> str | None:
        if self.console is None:
            return None
        address = f"{self.console}/sessions/{quote(session, safe='', errors='replace')}"
        return f"{address}?step={step}#step-{step}" if step else address

    def address(self, session: str, step: int | None = None) -> str | None:
        """On this page if it is there, and else in the console."""
        if step and session == self.session and step <= self.steps:
            return f"#step-{step}"
        if not step and session in self.cases:
            return f"#{self.case_anchor(session)}"
        return self.in_console(session, step)

    def link(self, text: str, session: str, step: int | None = None) -> Markup:
        """Plain text where there is nothing to link to."""
        address = self.address(session, step)
        return _LINK.format(address, printable(text)) if address else Markup.escape(printable(text))

    def prose(self, text: str, session: str | None = None, code: re.Pattern[str] = QUOTED) -> Markup:
        """A sentence that quotes a log. Its code is set as code, and the steps of `session` become links."""
        return with_code(code.split(printable(text)), partial(self._steps, session=session))

    def explained(self, text: str) -> Markup:
        """A sentence of our own. Its terms link to their meaning."""
        if isinstance(text, Markup):
            return text
        return with_code(QUOTED.split(printable(text)), self._with_terms)

    def name(self, name: str) -> Markup:
        """A defect's or a measure's name in words, with its meaning below."""
        term = NAMES.get(name)
        if term is None:
            return Markup.escape(name.replace("_", " ").capitalize())
        return Markup("{}<small>{}</small>").format(term.title, term.meaning)

    def cell(self, text: str) -> Markup:
        if isinstance(text, Markup):
            return text
        if isinstance(text, Reference):
            return self.link(text, text.session, text.step)
        return self.name(text) if isinstance(text, Name) else self.prose(text)

    def columns(self, table: Table) -> list[Column]:
        columns = []
        for number, (heading, width) in enumerate(zip(table.headings, _widths(table), strict=True)):
            classes = "short" if width <= SHORT else "long"
            label = NAMES[heading].name if heading == "pb" else heading
            columns.append(Column(heading, label, f"{classes} figure" if number in table.numbers else classes))
        return columns

    def is_wide(self, table: Table) -> bool:
        """On a phone, its rows must then be set as blocks."""
        headed = zip(_widths(table), table.headings, strict=True)
        narrowest = (max([min(width, SHORT), *map(len, heading.split())]) for width, heading in headed)
        return sum(width + 2 for width in narrowest) > PHONE

    def _steps(self, text: str, session: str | None) -> Markup:
        if session is None:
            return Markup.escape(text)
        first, *rest = _STEP.split(text)
        parts: list[str] = [first]
        for words, number, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            parts += [self.link(words, session, int(number)) if int(number) else words, after]
        return Markup().join(parts)

    def _with_terms(self, text: str) -> Markup:
        first, *rest = MENTION.split(text)
        joined = Markup.escape(first)
        for mention, after in zip(rest[::2], rest[1::2], strict=True):
            term = term_of(mention)
            words = mention
            if mention in NAMES:
                words = term.title if joined.endswith(". ") else term.name
            joined += self._term(words, term) + after
        return joined

    def _term(self, words: str, term: Term) -> Markup:
        self.terms.add(term)
        link = Markup('<a class="term" href="#{}" title="{}">{}</a>')
        return link.format(self.term_anchor(term), term.meaning, words)

    def term_anchor(self, term: Term) -> str:
        return f"term-{_anchor(term.name)}"


def _anchor(title: str) -> str:
    return "-".join(re.findall(r"[a-z\d]+", title.lower()))


def _widths(table: Table) -> list[int]:
    return [max((_width(row[at]) for row in table.rows), default=0) for at in range(len(table.headings))]


def _width(cell: str) -> int:
    if isinstance(cell, Markup):
        return len(cell.striptags())
    return len(NAMES[cell].meaning) if isinstance(cell, Name) and cell in NAMES else len(cell)
