"""The templates' filters, which turn single values into text."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from stallwatch.batch import formats
from stallwatch.client.redact import without_digests
from stallwatch.dashboards.markup import QUOTED, with_code
from stallwatch.monitor.text import counted

# Control codes, and the marks that turn the direction of the text that follows.
_INVISIBLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UUID = re.compile(r"^([\da-f]{8}-[\da-f]{4})-[\da-f-]{22}")
JUST_NOW = 10  # seconds
AGE_UP_TO = 14 * 86400  # seconds; an older time is given as its date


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
    return with_code(QUOTED.split(str(visible(sentence))))


def verbatim(value: object) -> str:
    """A call's argument or output as the log has it."""
    return without_digests(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False))


def score(value: float | None, digits: int = 2) -> str:
    return formats.figure(value, f".{digits}f")


def when(time: datetime | float, now: float) -> Markup:
    moment = time.astimezone(UTC) if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    age = now - moment.timestamp()
    if age < JUST_NOW:
        words = "just now"
    elif age < AGE_UP_TO:
        words = f"{formats.span(age)} ago"
    else:
        words = f"{moment:%Y-%m-%d}"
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
    "span": formats.span,
    "usd": _with_long_dash(formats.dollars),
    "verbatim": verbatim,
    "when": when,
}
