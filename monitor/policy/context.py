"""What the policy needs to know from outside the engine."""

import hmac
from dataclasses import dataclass


@dataclass(frozen=True)
class PolicyContext:
    """The circumstances under which a signal is proposed."""

    now: float
    holdout_key: bytes = b""
    """Draws the sessions that rules leave alone."""
    notifies: bool = False
    """Whether there is somewhere to send notifications."""
    live_since: float = 0
    """A condition that last showed before this time calls for nothing."""
    rehearsal: bool = False
    """Signals are only recorded, and as if any session could take them."""


def is_held_out(key: bytes, root: str, share: float) -> bool:
    """Whether this family is among the `share` that rules leave alone. The same key always draws the same."""
    draw = hmac.digest(key, root.encode(errors="replace"), "sha256")
    return int.from_bytes(draw[:8]) < share * 2**64
