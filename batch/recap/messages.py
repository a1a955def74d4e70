"""Tells the cause in an error's message from its circumstances.

Paths, numbers and ids are always circumstance. A name may be either. A long message says what is wrong in its own
words, as in "Model class shop.Cart doesn't declare an explicit app_label and isn't in an application", so its names
are left out. A short one says it by the name, as in "No module named 'yaml'", so its names are kept.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, groupby, takewhile

from stallwatch.batch.runs.paths import named_in

SELF_EXPLAINING = 7  # plain words, from which a message needs no names
KEY_WORDS = 12  # further words are mostly advice, or a list of choices
KIND_WORDS = 3
USUAL = 0.8  # the share of a cause's messages that must have a word for it to be shown
GAP = "…"

_WORD = re.compile(r"""(?<![\w'])'[^']{0,200}'(?!\w)|"[^"]{0,200}"|`[^`']{0,200}[`']|[^\s'"`]+(?:'[a-z]{1,2}\b)?""")
_PLAIN = re.compile(r"[A-Za-z][a-z]{0,30}(?:[-'][a-z]{1,30}){0,3}(?:\(s)?")
_NUMBER = re.compile(r"[#v-]?\d|[\da-f]{7,64}$")
_END_OF_SENTENCE = re.compile(r"(?<=[\w'\"`)]{2})[.!?] (?=[A-Z])")
_OF_A_SCHEMA = ("no such table", "no such column")  # whichever it is, the database was not migrated
_PUNCTUATION = ".,:;!?()[]{}<>"
_QUOTES = "'\"`"


def first_sentence(message: str) -> str:
    """
    >>> first_sentence("File does not exist. Did you mean app.py?")
    'File does not exist.'
    """
    end = _END_OF_SENTENCE.search(message)
    return message[: end.start() + 1] if end else message


def plain_words(message: str) -> list[str]:
    return [word for word in _words(message) if _PLAIN.fullmatch(word)]


def names_in(message: str) -> list[str]:
    """
    >>> names_in("module 'numpy' has no attribute np.product at line 3 of /app/main.py")
    ['numpy', 'np.product']
    """
    return [word.strip(_QUOTES) for word in _words(message) if _is_name(word)]


def cause_in(message: str, keeps_files: bool = False) -> str:
    """Equal for messages of one cause. `keeps_files`: the name of a file counts as a name, and not as circumstance.

    >>> cause_in("Found 5 matches in /app/cart.py") == cause_in("Found 2 matches in tax.py")
    True
    >>> cause_in("KeyError: 'price'") == cause_in("KeyError: 'tax'")
    False
    """
    keeps_names = len(plain_words(message)) < SELF_EXPLAINING and not message.startswith(_OF_A_SCHEMA)
    kept = []
    for word in _words(first_sentence(message)):
        if _PLAIN.fullmatch(word) or word.startswith("--"):
            kept.append(word.lower().removesuffix("s"))  # "1 character" and "2 characters"
        elif keeps_names and _is_name(word):
            kept.append(word.strip(_QUOTES))
        elif keeps_files and _is_path(word):
            kept.append(word.strip(_QUOTES).rpartition("/")[2])
    return " ".join(kept[:KEY_WORDS])


def kind_of_diagnostic(message: str) -> str:
    """The opening words of a compiler's message. It is about code that was just written, so no name in it matters.

    >>> [kind_of_diagnostic(m) for m in ("undefined: json", "cart.Total undefined (type Cart has no field Total)")]
    ['undefined', '… undefined']
    >>> kind_of_diagnostic("cannot use id (variable of type int) as string value")
    'cannot use'
    """
    head, bracket, _ = message.partition(": ")[0].partition(" (")
    all_words = _words(head)
    words = list(takewhile(_PLAIN.fullmatch, dropwhile(_is_not_plain, all_words)))
    if bracket and len(words) > 1 and head.endswith(words[-1]):
        words.pop()  # the name that the brackets explain
    kind = " ".join(words[:KIND_WORDS]).lower()
    return f"{GAP} {kind}" if words and _is_not_plain(all_words[0]) else kind


def common_wording(messages: Sequence[str]) -> str:
    """The most usual of the messages, with a gap wherever the others differ from it.

    >>> common_wording(["value of `f.Close` is not checked", "value of `os.Remove` is not checked"])
    'value of … is not checked'
    """
    having = Counter(word for message in messages for word in {_bare(word) for word in message.split()})

    def is_shared(word: str) -> bool:
        """A name that is shown must be in all of them, or the count would seem to be that name's."""
        return having[_bare(word)] >= (USUAL if _PLAIN.fullmatch(_bare(word)) else 1) * len(messages)

    def with_gaps(message: str) -> str:
        runs = [(shared, " ".join(words)) for shared, words in groupby(message.split(), is_shared)]
        bracketed = " ".join(words if shared else _gap_for(words) for shared, words in runs)
        if bracketed.count("(") == bracketed.count(")"):
            return bracketed
        return " ".join(words if shared else GAP for shared, words in runs)

    wordings = Counter(map(with_gaps, messages))
    wording = max(wordings, key=lambda one: (len(one.replace(GAP, "").split()), wordings[one], one))
    return wording if wording != GAP else f"{Counter(messages).most_common(1)[0][0]}, and others"


def _gap_for(words: str) -> str:
    """It keeps a bracket whose partner lies outside."""
    opened = words.count("(") - words.count(")")
    return "(" * opened + GAP + ")" * -opened


def _bare(word: str) -> str:
    return word.strip(_PUNCTUATION)


def _words(message: str) -> list[str]:
    return [word for word in map(_bare, _WORD.findall(message)) if word]


def _is_not_plain(word: str) -> bool:
    return not _PLAIN.fullmatch(word)


def _is_path(word: str) -> bool:
    return "/" in word or bool(named_in(word))


def _is_name(word: str) -> bool:
    bare = word.strip(_QUOTES)
    has_letters = any(character.isalpha() for character in bare)
    return has_letters and len(bare) > 1 and not (_PLAIN.fullmatch(word) or _NUMBER.match(bare) or _is_path(word))
