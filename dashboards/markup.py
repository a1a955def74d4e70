"""HTML that the console and the reports share."""

import re
from collections.abc import Callable, Sequence

from markupsafe import Markup

QUOTED = re.compile(r"(?<![^\s(])`(.{1,200}?)`(?=[\s,;.:)]|$)")
"""Code within a sentence."""


def with_code(parts: Sequence[str], words: Callable[[str], str] = Markup.escape) -> Markup:
    """Joins what `re.split` gave for a pattern with one group, and sets what the group matched as code.

    `words` sets the rest.
    """
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if index % 2 else words(part) for index, part in enumerate(parts))
