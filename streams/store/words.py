"""The one form in which text is indexed and searched, on either database.

Text becomes its *words* in lower case, with a space on either side of each. A word is a run of letters and digits, or
any other single character. So `foo_bar`, a path or `&&` is a run of words like any phrase, and nothing that a person
types has a meaning to the database. Chinese, Japanese and Thai have no spaces, so each of their characters is a word.
"""

import re
import unicodedata
from dataclasses import dataclass

from stallwatch.client.redact import without_digests

LONGEST_WORD = 64  # characters; a longer run counts as several
LONGEST_QUERY = 1000  # characters
MOST_TERMS = 12
SHORTEST_PREFIX = 3  # characters
SNIPPET_BEFORE = 50  # characters
SNIPPET_LENGTH = 220

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"{_LETTER}{{1,{LONGEST_WORD}}}|\S")
_COLOUR = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]")
_TERM = re.compile(r'(?<!\S)["“]([^"“”]{1,1000})["”](?!\S)|(\S+)')


def words_of(text: str) -> str:
    """
    >>> words_of("See src/Größe_2.py")
    ' see src / grösse _ 2 . py '
    """
    folded = unicodedata.normalize("NFKC", _plain(text)).casefold()
    return f" {' '.join(_WORD.findall(folded))} "


@dataclass(frozen=True)
class Term:
    """Words that must stand together."""

    text: str
    """As it was typed."""
    is_prefix: bool = False
    """Its last word may go on."""

    @property
    def needle(self) -> str:
        """What the words of a matching text contain."""
        words = words_of(self.text)
        return words.rstrip() if self.is_prefix else words

    @property
    def indexed(self) -> list[str]:
        """Those of its words that the index has, which are all but the punctuation of ASCII."""
        return [word for word in self.needle.split() if word.isalnum() or not word.isascii()]

    def as_prefix(self) -> "Term":
        """A very short beginning would stand for too many words."""
        return Term(self.text, is_prefix=len(self.needle.split()[-1]) >= SHORTEST_PREFIX)


def terms_in(query: str) -> list[Term]:
    """
    >>> [term.text for term in terms_in('"no module" a.py OR say"')]
    ['no module', 'a.py', 'OR', 'say"']
    """
    texts = dict.fromkeys((phrase or word).strip() for phrase, word in _TERM.findall(query))
    return [Term(text) for text in texts if words_of(text).strip()][:MOST_TERMS]


def snippet(text: str, terms: list[Term]) -> list[str]:
    """One line around the first match. Its parts are in turn plain and matching, as `re.split` gives them.

    >>> snippet("Ran\\n  make TEST, not the latest", terms_in("test"))
    ['Ran make ', 'TEST', ', not the latest']
    """
    line = " ".join(_plain(text).split())
    matching = _any_of(terms)
    first = matching.search(line)
    start = 0
    if first and first.start() > SNIPPET_BEFORE:
        start = first.start() - SNIPPET_BEFORE
        start = line.find(" ", start, first.start()) + 1 or start
    end = start + SNIPPET_LENGTH
    return matching.split(("…" if start else "") + line[start:end] + ("…" if end < len(line) else ""))


def _any_of(terms: list[Term]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(_pattern_of, terms))})", re.IGNORECASE)


def _pattern_of(term: Term) -> str:
    words = _WORD.findall(term.text)
    before = rf"(?<!{_LETTER})" if re.match(_LETTER, words[0]) else ""
    after = rf"(?!{_LETTER})" if re.match(_LETTER, words[-1]) and not term.is_prefix else ""
    return before + " ?".join(map(re.escape, words)) + after


def _plain(text: str) -> str:
    return _COLOUR.sub("", without_digests(text))
