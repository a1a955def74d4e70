"""The words by which one text can be seen to draw on another: names from code and paths, not the words of prose."""

import re
import string
import zlib
from array import array
from bisect import bisect_right

KEPT = 512  # of one result
_PART_OF_WORD = (string.ascii_letters + string.digits + "_").encode()
_SPACES = bytes(byte if byte in _PART_OF_WORD or byte > 127 else 32 for byte in range(256))
_NAME = re.compile(rb"[a-z\d][A-Z_]|[A-Z]_|_[a-zA-Z]|[A-Z]{2}[a-z]|[a-zA-Z]\d|\d{5}")
_SUFFIX = re.compile(rb"\.[a-z]{1,4}\b(?!\()")
_STEM = _PART_OF_WORD + b"-"
LONG, LONGEST = 9, 80


def rare(text: str) -> set[int]:
    """Checksums of identifiers, file names, long numbers and long words.

    >>> rare("It calls parse_row in the file.") == rare("parse_row"), len(rare("See src/app.py"))
    (True, 1)
    """
    data = text.encode(errors="replace")
    names = [
        word
        for word in set(data.translate(_SPACES).split())
        if 3 < (size := len(word)) <= LONGEST
        and (size >= LONG or (not (word.isalpha() and word.islower()) and _NAME.search(word)))
    ]
    done = 0
    for suffix in _SUFFIX.finditer(data):  # a pattern that begins with the stem would be tried at every letter
        dot, end = suffix.span()
        before = data[max(0, dot - LONGEST - 1) : dot]
        stem = len(before) - len(before.rstrip(_STEM))
        if 0 < stem <= LONGEST and dot - stem >= done:
            names.append(data[dot - stem : end])
            done = end
    return set(map(zlib.crc32, names))


def english(text: str) -> list[bytes]:
    """Its words in their order. All that is not ASCII parts them, as a dash or a curly quote does."""
    return text.encode("ascii", "replace").translate(_SPACES).split()


def packed(words: set[int]) -> "array[int]":
    """For keeping. Of very many, a sample that does not depend on their order."""
    return array("I", sorted(words)[:KEPT])


def shared(words: set[int], kept: "array[int]") -> set[int]:
    """Those of the words that are among the packed ones."""
    if len(words) * 8 > len(kept):
        return words.intersection(kept)
    return {word for word in words if kept[bisect_right(kept, word) - 1] == word}


def joined(older: set[int], newer: set[int]) -> set[int]:
    """It may change `older`, and starts anew when that is full."""
    if len(older) > 2 * KEPT:
        return newer
    older |= newer
    return older


def plain(text: str) -> set[int]:
    """Checksums of all its words, for telling how alike two texts are."""
    return set(map(zlib.crc32, set(text.lower().encode(errors="replace").translate(_SPACES).split())))
