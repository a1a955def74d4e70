"""Turns an agent's values into what may be sent: JSON, without secrets, of a bounded size."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from stallwatch.client.cutting import cut
from stallwatch.client.redact import IDS, Redactor, scrub

MAX_DEPTH = 32
KEPT_AT_EACH_END = 32_000  # characters; the monitor compares long outputs by all that it gets of them


def plain(value: object, within: tuple[int, ...] = ()) -> Any:
    """A copy that JSON can hold, so the agent is free to change its own.

    >>> loop = [b"caf\\xc3\\xa9", {(1, 2): float("nan")}, {"b", "a"}]
    >>> loop.append(loop)
    >>> plain(loop)
    ['café', {'(1, 2)': None}, ['a', 'b'], '…']
    """
    match value:
        case None | bool() | str():
            return value
        case Integral():
            return int(value)
        case Real():
            return float(value) if math.isfinite(value) else None
        case _ if id(value) in within or len(within) > MAX_DEPTH:
            return "…"
        case Mapping():
            return {text(key): plain(item, (*within, id(value))) for key, item in list(value.items())}
        case list() | tuple():
            return [plain(item, (*within, id(value))) for item in value]
        case set() | frozenset():
            return sorted(map(text, value))
    return text(value)


def text(value: object) -> str:
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    try:
        return str(value)
    except Exception:  # noqa: BLE001
        return f"<{type(value).__name__}>"


def weight(value: Any) -> int:
    """Roughly the bytes of memory that a plain value takes."""
    if isinstance(value, dict):
        return sum(weight(key) + weight(item) for key, item in value.items())
    if isinstance(value, list):
        return 50 + sum(map(weight, value))
    return 50 + (len(value) if isinstance(value, str) else 0)


def sendable(event: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    def field(name: str, value: str) -> str:
        return redactor.field(name, cut(value, KEPT_AT_EACH_END, redactor.text))

    return {name: value if name in IDS else scrub(name, value, field) for name, value in event.items()}
