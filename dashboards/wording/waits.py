"""A long wait in words."""

from stallwatch.monitor.record import LongWait, WaitKind
from stallwatch.monitor.text import span

_PHRASES: dict[WaitKind, str] = {
    "permission": "waited {} for a permission",
    "question": "waited {} for an answer",
    "subagent": "waited {} for a sub-agent",
    "running": "was open for {}",
}


def waited(wait: LongWait) -> str:
    """Completes "Step 12 …"."""
    return _PHRASES[wait.kind].format(span(wait.seconds))
