"""Tokens and dead letters, as plain lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from stallwatch.monitor.text import excerpt, printable

if TYPE_CHECKING:
    from stallwatch.streams.kafka.dead_letters import Letter
    from stallwatch.streams.store.tokens import Issued

VALUE_LENGTH = 100  # characters of a dead letter


def token_lines(tokens: Sequence[Issued], now: datetime) -> Iterator[str]:
    width = max((len(token.name) for token in tokens), default=0)
    for token in tokens:
        parts = [token.name.ljust(width), f"made {token.created:%Y-%m-%d}", ", ".join(token.scopes)]
        if token.tags:
            parts.append("only " + ", ".join(f"{name}={value}" for name, value in token.tags.items()))
        if token.expires:
            parts.append(f"{'until' if token.expires > now else 'ran out on'} {token.expires:%Y-%m-%d}")
        if token.suspended:
            parts.append("suspended")
        yield "  ".join(parts)


def dead_letter_place(letter: Letter) -> str:
    return f"partition {letter.partition}, offset {letter.offset}"


def dead_letter_lines(letter: Letter) -> str:
    heading = printable(f"{dead_letter_place(letter)}: {letter.reason}")
    return f"{heading}\n    {excerpt(letter.value or '', VALUE_LENGTH)}".rstrip()
