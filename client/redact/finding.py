"""Runs all the rules on a text, and again on what its escaped strings say."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from stallwatch.client.redact import assignments, documents, places, private_keys, tables, vendors
from stallwatch.client.redact.scanning import Span, Text, regex

_RULES = (vendors.spans, private_keys.spans, assignments.spans, places.spans, documents.spans, tables.spans)
_DEEPEST = 3  # strings within strings
_ESCAPE = r"\\(?:u00[0-7][0-9a-fA-F]|[nrt\"\\/])|\x1b\[[\d;]{0,20}[mK]|\""
_MEANINGS = {"n": "\n", "r": "\r", "t": "\t"}


def secrets_in(text: str, depth: int = _DEEPEST) -> Iterator[Span]:
    """In no order, and some may overlap."""
    searched = Text(text)
    for rule in _RULES:
        yield from rule(searched)
    if depth and ("\\" in text or "\x1b" in text):
        decoded = _Decoded(text)
        if decoded.text:
            yield from map(decoded.original, secrets_in(decoded.text, depth - 1))


class _Decoded:
    """The lines of a text that have escapes or colours, as they read without them.

    A quote that is not escaped ends a string, so it becomes the end of a line.
    """

    def __init__(self, text: str) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._starts: list[int] = []
        self._origins: list[int] = []
        done = 0
        while mark := regex(r"\\(?:[nt\"]|u00[23])|\x1b\[").search(text, done):
            start = text.rfind("\n", done, mark.start()) + 1 or done
            done = text.find("\n", mark.end()) + 1 or len(text)
            self._add_line(text, start, done, is_escaped=mark[0].startswith("\\"))
        self.text = "".join(self._parts)

    def original(self, span: Span) -> Span:
        start, end = span
        first = bisect_right(self._starts, start) - 1
        last = bisect_left(self._starts, end)  # not an escape that was dropped after it
        if last == len(self._starts) or self._starts[last] > end:
            last -= 1
        return self._origins[first] + start - self._starts[first], self._origins[last] + end - self._starts[last]

    def _add_line(self, text: str, start: int, end: int, is_escaped: bool) -> None:
        for found in regex(_ESCAPE).finditer(text, start, end):
            self._add(text[start : found.start()], start)
            escape = found[0]
            if escape == '"':
                self._add("\n" if is_escaped else escape, found.start())
            elif escape.startswith("\\u"):
                self._add(chr(int(escape.removeprefix("\\u"), 16)), found.start())
            elif escape.startswith("\\"):
                self._add(_MEANINGS.get(escape[1], escape[1]), found.start())
            else:
                self._add("", found.start())
            start = found.end()
        self._add(text[start:end], start)

    def _add(self, part: str, origin: int) -> None:
        self._parts.append(part)
        self._starts.append(self._length)
        self._origins.append(origin)
        self._length += len(part)
