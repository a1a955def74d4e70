"""Asks the monitor whether it has a signal for the agent, and waits out a pause."""

import json
from typing import Literal, NamedTuple

from stallwatch.client.holding import PATIENCE, hold, is_held
from stallwatch.client.sdk.emitter import Emitter, Event

ROUTE = "/v1/signals"


class Signal(NamedTuple):
    """What the monitor asks the agent to do, with the words for its model."""

    action: Literal["nudge", "deny", "stop"]
    text: str
    """For the model."""


def fetch(emitter: Emitter, question: Event) -> Signal | None:
    """None also if the monitor is down or slow."""
    spool = emitter.destination.spool()
    if spool.backlog():
        return None
    emitter.wait_until_sent(PATIENCE)  # the last step may be the one that calls for a signal
    body = json.dumps(emitter.sendable(question)).encode()
    try:
        answer = spool.ask(ROUTE, body, PATIENCE, "can")
    except OSError:
        return None
    if is_held(answer):
        answer = hold(spool, ROUTE, body, answer, float("inf"))
    match answer:
        case {"stop": str(text)}:
            return Signal("stop", text)
        case {"deny": str(text)} if question["type"] == "call":
            return Signal("deny", text)
        case {"nudge": str(text)}:
            return Signal("nudge", text)
    return None
