"""Every harness and log format. The log reader, hooks, telemetry and `connect` take their lists from here."""

from collections.abc import Iterator
from pkgutil import resolve_name

from stallwatch.monitor.sources.harness import Harness
from stallwatch.monitor.sources.readers.base import Format

# Each is a module below this folder, and in it a harness or the class of a plain log format.
# The first format to recognise a record reads the log, so one that accepts much comes late.
_REGISTERED = (
    "readers.standard:Standard",
    "harnesses.copilot_cli:HARNESS",
    "harnesses.pi:HARNESS",
    "harnesses.openclaw:HARNESS",
    "harnesses.qwen_code:HARNESS",
    "harnesses.cline:HARNESS",
    "harnesses.cursor:HARNESS",
    "harnesses.qoder:HARNESS",
    "harnesses.claude_code:HARNESS",
    "harnesses.codex:HARNESS",
    "harnesses.gemini_cli:HARNESS",
    "harnesses.opencode:HARNESS",
    "readers.atif:Atif",
    "harnesses.mini_swe_agent:HARNESS",
    "harnesses.swe_agent:HARNESS",
    "harnesses.openhands:HARNESS",
    "readers.messages:Messages",
)

_ENTRIES: list[Harness | type[Format]] = [resolve_name(f"{__package__}.{name}") for name in _REGISTERED]
_UNKNOWN = Harness("unknown")


def _formats() -> Iterator[type[Format]]:
    for entry in _ENTRIES:
        if isinstance(entry, Harness):
            yield from entry.formats
        else:
            yield entry


FORMATS = tuple(_formats())
HARNESSES = {entry.name: entry for entry in _ENTRIES if isinstance(entry, Harness)}
HOOKS = {name: harness.hooks for name, harness in sorted(HARNESSES.items()) if harness.hooks}
"""By harness, in the order in which they are shown to users."""


def harness_named(name: str | None) -> Harness:
    """A harness that is not registered gets the defaults."""
    return HARNESSES.get(name or "", _UNKNOWN)
