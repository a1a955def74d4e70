"""Comparing and quoting the text of a log."""

import json
import re
from hashlib import blake2b

from stallwatch.client.redact import without_digests

# What differs between two runs of one command. Other digits stay: counts and offsets are progress.
# Every repeat is bounded, which keeps the search linear.
_NOISE = re.compile(
    r"""(?=[\d\x1b/a-fpPrRtTiIhHC])  # these two lines only spare most letters the rest
    (?=[\d\x1b]|/[tv]|[iI][dD]|\b(?:[a-f][a-f\d]{7}-|(?i:pg?id|req|trace|host|corr)))(?:
        \x1b\[[\d;?]{0,20}[A-Za-z]                                                   # colours
      | \b[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}\b                                 # UUIDs
      | \b(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?  # times
      | \d{4}-?\d\d-?\d\d[T_-]\d\d[_-]?\d\d[_-]?\d\d(?:[_-]\d{3})?                    # times in file names
      | \b1[6-9]\d{8}(?:\d{3})?\b                                                    # seconds since 1970
      | \b(?:\d{1,3}m)?\d{1,9}(?:\.\d{1,9})?\ ?(?:[nµm]?s|secs?|seconds?)\b          # durations
      | \b0x[a-fA-F\d]{6,16}\b                                                       # addresses
      | \b(?i:pid|pgid)[ :=]{1,3}\d{1,10}
      | \b(?i:req(?:uest)?|trace|host|correlation)[-_ ]?(?i:id)["':= ]{1,4}[\w+/=-]{6,99}
      | (?:(?<=[a-z])Id|(?<=[ _-])(?:id|ID))["':= ]{1,4}(?=\w{0,20}[a-f])(?=\w{0,20}\d)[a-f\d]{7,64}\b  # random ids
      | /(?:tmp|var/folders/\w{1,4}/\w{1,40}/T)/(?=tmp|[\w.-]{0,60}\d)[\w.-]{1,80}   # temporary paths
    )""",
    re.VERBOSE | re.ASCII,
)
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]{0,20}[A-Za-z]")


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).hexdigest()


def without_noise(text: str) -> str:
    """
    >>> without_noise("3 failed in 0.52s (pid 4242)")
    '3 failed in … (…)'
    """
    return _NOISE.sub("…", text).strip()


def excerpt(text: str, limit: int) -> str:
    r"""One short line that is safe on a terminal, and the same under any redaction key.

    >>> excerpt("make \\\n  \x1b[2J\aall of it", 14)
    'make \\ �all o…'
    """
    line = printable(" ".join(_TERMINAL_CODE.sub("", without_digests(text)[: limit * 8]).split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)


def json_text(content: bytes) -> str:
    """In whichever UTF it was saved: PowerShell redirects to UTF-16."""
    return content.decode(json.detect_encoding(content), errors="replace")
