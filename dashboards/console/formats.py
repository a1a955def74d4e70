"""The templates' filters, which turn single values into text."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from stallwatch.batch import formats
from stallwatch.client.redact import without_digests
from stallwatch.monitor.text import counted

# Control codes, and the marks that turn the direction of the text that follows.
_INVISIBLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_QUOTED = re.compile(r"(?<![^\s(])`(.{1,200}?)`(?=[\s,;.:)]|$)")
_UUID = re.compile(r"^([\da-f]{8}-[\da-f]{4})-[\da-f-]{22}")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def visible(value: object) -> object:
    r"""Every value passes through this on its way into a page.

    >>> print(visible("\x1b[2Jtxt.\u202eexe"))
    \x1b[2Jtxt.\u202eexe
    """
    if isinstance(value, Markup) or not isinstance(value, str) or value.isprintable():
        return value
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), value)


def prose(sentence: str) -> Markup:
    """
    >>> prose("Ran `a <b` twice.")
    Markup('Ran <code>a &lt;b</code> twice.')
    """
    parts = enumerate(_QUOTED.split(str(visible(sentence))))
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else part for at, part in parts)


def verbatim(value: object) -> str:
    return without_digests(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False))


def score(value: float | None, digits: int = 2) -> str:
    return formats.figure(value, f".{digits}f")


def span(seconds: float) -> str:
    """
    >>> span(0.2), span(200), span(90_000)
    ('0 s', '3 min', '1 d')
    """
    name, size = next((unit for unit in _UNITS if seconds >= unit[1]), _UNITS[-1])
    return f"{int(max(0, seconds) // size)} {name}"


def when(time: datetime | float, now: float) -> Markup:
    moment = time.astimezone(UTC) if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    age = now - moment.timestamp()
    words = "just now" if age < 10 else f"{span(age)} ago" if age < 14 * 86400 else f"{moment:%Y-%m-%d}"
    element = Markup('<time datetime="{0:%Y-%m-%dT%H:%M:%SZ}" title="{0:%Y-%m-%d %H:%M:%S} UTC">{1}</time>')
    return element.format(moment, words)


def short_id(session: str) -> str:
    """
    >>> short_id("4f1c9a20-77aa-4b1e-9d3c-0123456789ab:a1")
    '4f1c9a20-77aa:a1'
    """
    return _UUID.sub(r"\1", session)


def spaced(name: str) -> str:
    return name.replace("_", " ")


def _with_long_dash(format_: Callable[..., str]) -> Callable[..., str]:
    """A hyphen for an unknown value is easy to miss in a page's font."""

    def formatted(*arguments: Any, **options: Any) -> str:
        text = format_(*arguments, **options)
        return "–" if text == formats.UNKNOWN else text

    return formatted


FILTERS: dict[str, Callable[..., Any]] = {
    "counted": counted,
    "number": _with_long_dash(formats.whole),
    "prose": prose,
    "rounded": formats.abbreviated,
    "score": _with_long_dash(score),
    "short_id": short_id,
    "spaced": spaced,
    "span": span,
    "usd": _with_long_dash(formats.dollars),
    "verbatim": verbatim,
    "when": when,
}
