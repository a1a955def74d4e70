"""Keeps the secrets in what runners and judges say out of the journal and the reports."""

from functools import lru_cache
from typing import Any

from stallwatch.client.redact import Redactor, redact_by_context, scrub, without_digests
from stallwatch.monitor.sources.intake import Intake

_INTAKE = Intake(b"")  # the key does not matter, since the digests are dropped
_REDACTOR = Redactor(b"")


def without_secrets(value: Any) -> Any:
    """A JSON value, redacted and cut as an event would be, and the same under any redaction key.

    >>> without_secrets({"command": "DB_PASSWORD=hunter2 make"})
    {'command': 'DB_PASSWORD=[secret] make'}
    """
    return scrub("", redact_by_context(_REDACTOR, value), _clean)


def as_logged(tool: str, args: dict[str, Any], output: str | None) -> str | None:
    """A call's output without the secrets that only the call reveals, as a log of it would be read.

    >>> without_digests(as_logged("bash", {"command": "cat .env"}, "MAPS=abc123"))
    'MAPS=[secret]'
    """
    step = {"tool_name": tool, "tool_input": args, "output": output}
    clean: str | None = redact_by_context(_REDACTOR, step)["output"]
    return clean


def is_whole(text: str) -> bool:
    """Whether nothing in it was redacted or cut."""
    return "[secret" not in text and " characters cut, " not in text


@lru_cache(maxsize=1024)  # replays mostly repeat each other
def _clean(name: str, text: str) -> str:
    return without_digests(_INTAKE.text(text, name))
