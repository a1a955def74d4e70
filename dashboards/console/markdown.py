"""Sets an agent's answer, which is Markdown. Its HTML, links and images stay text, so it can load and lead nowhere."""

from collections.abc import Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

HIGHEST_HEADING = 4  # the page has the levels above

_PARSER = MarkdownIt("zero", {"breaks": True})
_PARSER.enable(["backticks", "blockquote", "emphasis", "fence", "heading", "hr", "list", "newline", "table"])


@lru_cache(maxsize=256)  # a live session's page is made again for each of its events
def markdown(text: str) -> Markup:
    """
    >>> markdown("**Done** in `a<b` and __init__.py: <i> [x](y)")
    Markup('<p><strong>Done</strong> in <code>a&lt;b</code> and __init__.py: &lt;i&gt; [x](y)</p>\\n')
    """
    tokens = _PARSER.parse(text)
    _tame(tokens)
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _tame(tokens: Sequence[Token]) -> None:
    for token in tokens:
        token.attrs.pop("style", None)  # of a table's cell; the page's policy forbids it
        if token.type.startswith("heading_"):
            token.tag = f"h{HIGHEST_HEADING}"
        elif token.type.startswith(("em_", "strong_")) and token.markup.startswith("_"):  # more often part of a name
            token.type = "text"
            token.content = token.markup
        _tame(token.children or ())
