"""Makes a very large value small enough to be redacted, sent and spooled. The monitor cuts what is left as usual."""

from __future__ import annotations

import binascii

from stallwatch.client import quick
from stallwatch.client.quick import suppress

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_BYTES = 800_000  # as JSON; leaves room below the monitor's limit for an event
MARGIN = 2000  # characters beside a cut that are dropped after redacting, since half a secret is not recognised
# What is kept at each end: characters of a text, and items of a list or an object. The first that fits is used.
_ALLOWANCES = ((32_000, 5000), (8000, 1000), (2000, 200), (500, 50), (100, 16))
_MARK = r"\[… (\d{1,15}) characters cut before sending, [0-9a-f]{8} …\]"


def full_length(text: str) -> int:
    """The characters that a text had before `cut`.

    >>> full_length(cut("x" * 50_000, 100, str))
    50000
    """
    if "cut before sending" not in text:
        return len(text)
    import re

    marks = re.finditer(_MARK, text)
    return len(text) + sum(int(mark[1]) - len(f"\n{mark[0]}\n") for mark in marks)


def cut(text: str, kept: int, redact: Callable[[str], str]) -> str:
    """About `kept` characters of each end, redacted, around a mark whose checksum keeps different texts different."""
    if len(text) <= 2 * (kept + MARGIN):
        return text
    head = redact(text[: kept + MARGIN])[:-MARGIN]
    tail = redact(text[-kept - MARGIN :])[MARGIN:]
    missing = max(0, full_length(text) - full_length(head) - full_length(tail))
    checksum = binascii.crc32(text.encode(errors="replace"))
    return f"{head}\n[… {missing} characters cut before sending, {checksum:08x} …]\n{tail}"


def fitted(record: dict[str, Any], redact: Callable[[str], str]) -> dict[str, Any] | None:
    """The JSON object within `MAX_BYTES`, with as little cut as may be. None if no cut is enough."""
    for characters, items in _ALLOWANCES:
        with suppress(ValueError, RecursionError):  # an integer of thousands of digits, or endless nesting
            smaller = {name: _cut_all(value, characters, items, redact) for name, value in record.items()}
            if len(quick.dumps(smaller)) <= MAX_BYTES:
                return smaller
    return None


def _cut_all(value: Any, characters: int, items: int, redact: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return cut(value, characters, redact)
    if not isinstance(value, dict | list):
        return value
    missing = len(value) - 2 * items
    mark = f"[… {missing} items cut …]"
    if isinstance(value, dict):
        pairs = list(value.items())
        if missing > 0:
            pairs[items:-items] = [("…", mark)]
        return {name: _cut_all(item, characters, items, redact) for name, item in pairs}
    if missing > 0:
        # Among a tool's content blocks, only another block can be read.
        filler = {"type": "text", "text": mark} if isinstance(value[0], dict) else mark
        value = [*value[:items], filler, *value[-items:]]
    return [_cut_all(item, characters, items, redact) for item in value]
