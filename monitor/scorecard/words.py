"""The words by which one text can be seen to draw on another: names from code and paths, not the words of prose."""

import re
import string
import zlib
from array import array

KEPT = 512  # of one result
_PART_OF_WORD = (string.ascii_letters + string.digits + "_").encode()
_SPACES = bytes(byte if byte in _PART_OF_WORD or byte > 127 else 32 for byte in range(256))
_NAME = re.compile(rb"(?<!\S)(?:\S*?(?:[a-z\d][A-Z_]|[A-Z]_|_[a-zA-Z]|[A-Z]{2}[a-z]|[a-zA-Z]\d|\d{5})|\S{9})\S*+")
_FILE = re.compile(rb"(?<![\w-])[\w-]{1,80}+\.[a-z]{1,4}\b(?!\()")
LONGEST = 80


def rare(text: str) -> set[int]:
    """Checksums of identifiers, file names, long numbers and long words.

    >>> rare("It calls parse_row in the file.") == rare("parse_row"), len(rare("See src/app.py"))
    (True, 1)
    """
    data = text.encode(errors="replace")
    distinct = b" ".join(word for word in set(data.translate(_SPACES).split()) if 3 < len(word) <= LONGEST)
    return set(map(zlib.crc32, _NAME.findall(distinct) + _FILE.findall(data)))


def packed(words: set[int]) -> "array[int]":
    """For keeping. Of very many, a sample that does not depend on their order."""
    return array("I", sorted(words)[:KEPT])


def joined(older: set[int], newer: set[int]) -> set[int]:
    """It may change `older`, and starts anew when that is full."""
    if len(older) > 2 * KEPT:
        return newer
    older |= newer
    return older


def plain(text: str) -> set[int]:
    """Checksums of all its words, for telling how alike two texts are."""
    return set(map(zlib.crc32, set(text.lower().encode(errors="replace").translate(_SPACES).split())))
