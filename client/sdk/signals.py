"""Asks the monitor whether it has a signal for the agent, and waits out a pause."""

import json
import time
from contextlib import suppress
from typing import Literal, NamedTuple

from stallwatch.client.holding import PATIENCE, hold, is_held
from stallwatch.client.sdk.emitter import Emitter, Event
from stallwatch.client.spool import Spool
from stallwatch.client.transport import NOTES, Json, notes_in

ROUTE = "/v1/signals"
HEAD_START = 0.1  # seconds for which a question waits behind the events before it


class Signal(NamedTuple):
    """What the monitor asks the agent to do, with the words for its model."""

    action: Literal["nudge", "deny", "stop"]
    text: str
    """For the model."""


def fetch(emitter: Emitter, question: Event, prompts: dict[str, Event]) -> Signal | None:
    """None also if the monitor is down or slow.

    `prompts` has the last prompt of each session of the family. The question shows those that may lift its stop, until
    the monitor no longer waits for them.
    """
    spool = emitter.destination.spool()
    lineage = {question.get(name) for name in ("session", "parent", "root")}
    shown = [prompt for session, prompt in list(prompts.items()) if session in lineage]
    body = json.dumps(emitter.sendable(question) | {"prompts": [*map(emitter.sendable, shown)]}).encode()
    answer = _ask(emitter, spool, body)
    if answer is not None and not notes_in(answer).get("awaits_prompt"):
        for prompt in shown:
            if prompts.get(prompt["session"]) is prompt:
                prompts.pop(prompt["session"], None)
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


def _ask(emitter: Emitter, spool: Spool, body: bytes) -> Json | None:
    """The last step may be the one that calls for a signal, so it goes first. But a halt does not wait for it."""
    start = time.monotonic()
    sent = None if spool.backlog() else emitter.send_now()
    is_early = sent is not None and not sent.wait(HEAD_START)
    answer = None
    with suppress(OSError):
        answer = spool.ask(ROUTE, body, PATIENCE, "can")
        has_signal = bool((answer or {}).keys() - {NOTES})
        if sent and is_early and not has_signal and sent.wait(start + PATIENCE - time.monotonic()):
            seconds = min(PATIENCE, start + 2 * PATIENCE - time.monotonic())
            answer = spool.ask(ROUTE, body, seconds, "can")
    return answer
