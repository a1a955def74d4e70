"""Words for a person at a terminal."""

import sys
from contextlib import suppress


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def say(message: str) -> None:
    """Tells the person something, on standard error. Where that is closed, nothing happens."""
    with suppress(OSError):
        if sys.stderr:
            print(f"stallwatch: {printable(message)}", file=sys.stderr, flush=True)
