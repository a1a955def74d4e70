"""A document on a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Table
from stallwatch.monitor.text import printable


def document_view(document: Document) -> Group:
    """All but its warnings."""
    opening = [Text(printable(conclusion), "bold") for conclusion in document.conclusions]
    opening += [Text(printable(note)) for note in document.notes]
    views: list[RenderableType] = [Group(*opening)] if opening else []
    views += [_table_view(table) for table in document.tables if table.rows]
    return screen.paragraphs(views)


def _table_view(table: Table) -> Group:
    styles = ["bold red" if row in table.alarming else "" for row in range(len(table.rows))]
    columns = {
        heading: [Text(printable(row[column]), style) for row, style in zip(table.rows, styles, strict=True)]
        for column, heading in enumerate(table.headings)
    }
    right = [table.headings[column] for column in table.numbers]
    parts: list[RenderableType] = [Text(table.title, "bold"), screen.table_of(columns, right)]
    if table.note:
        parts.append(Text(table.note, "dim"))
    return Group(*parts)
