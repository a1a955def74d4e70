"""Waits out a pause, by asking the monitor the same again until it lets the agent go."""

import time

from stallwatch.client.quick import suppress
from stallwatch.client.spool import Spool
from stallwatch.client.transport import Json

PATIENCE = 0.8  # seconds for an answer that an agent waits for
ROUND = 4.0  # seconds for which the monitor may keep one request
OUTAGE = 30.0  # seconds; a pause outlasts a restart of the monitor, and not its death


def is_held(answer: Json | None) -> bool:
    return answer is not None and answer.get("stallwatch") == "hold"


def hold(spool: Spool, route: str, body: bytes, denial: Json | None, until: float) -> Json | None:
    """Gives the answer that ends the wait. At `until`, or if the monitor is gone, the call is denied instead."""
    heard = time.monotonic()
    while (now := time.monotonic()) < min(until - PATIENCE, heard + OUTAGE):
        with suppress(OSError):
            answer = spool.ask(route, body, max(PATIENCE, min(ROUND, until - PATIENCE - now)), "does")
            if not is_held(answer):
                return answer
            heard = time.monotonic()
        time.sleep(0.1)
    with suppress(OSError):
        return spool.ask(route, body, PATIENCE) or denial
    return denial
