"""A result as people read it."""

from collections.abc import Sequence
from dataclasses import dataclass

from stallwatch.dashboards.wording.tables import Table, as_markdown, as_markdown_text


@dataclass(frozen=True)
class Document:
    """A result in sentences and tables of plain text, which the terminal, Markdown and HTML each lay out."""

    title: str
    conclusions: Sequence[str] = ()
    """They come first, and stand out."""
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    """On a terminal, they go to standard error."""

    def as_markdown(self, heading: str) -> str:
        blocks = [
            f"## {heading}",
            *(f"**{as_markdown_text(conclusion)}**" for conclusion in self.conclusions),
            "\n".join(f"- {as_markdown_text(line)}" for line in (*self.notes, *self.warnings)),
            *map(as_markdown, self.tables),
        ]
        return "\n\n".join(blocks) + "\n"
