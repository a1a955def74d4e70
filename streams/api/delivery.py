"""Hands signals to the agent that asks. They are claimed in the journal, so any gateway may, and only one does."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from stallwatch.client.transport import HOLD, WAIT
from stallwatch.monitor.events import HALTS, MARK, Call, Event, Receipt, Signal, SignalAction
from stallwatch.monitor.operations import interpret
from stallwatch.monitor.policy.texts import HALTED
from stallwatch.monitor.sources.replies import Orders
from stallwatch.monitor.text import digest
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Sink
from stallwatch.streams.store.errors import Unavailable
from stallwatch.streams.store.signals import Signals

log = logging.getLogger(__name__)

USUAL_WAIT = 4.0  # seconds; within any hook's time-out, and the server's own time to shut down
TO_ANSWER = 0.1  # seconds that a claim and its receipt are given
POLL = 0.2  # seconds between two looks at whether a pause is over
TO_LOOK_AGAIN = 5 * POLL  # the seconds that must be left for another look
WARN_EVERY = 60  # seconds


@dataclass(frozen=True)
class Deadline:
    """How long a client waits for this answer, and whether it `can` wait out a pause or already `does`."""

    until: float
    hold: str | None

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> Self:
        seconds = USUAL_WAIT
        with suppress(KeyError, ValueError):
            seconds = min(seconds, float(headers[WAIT]))
        return cls(time.monotonic() + seconds, headers.get(HOLD))

    @property
    def left(self) -> float:
        return self.until - time.monotonic()


class Delivery:
    """The step between the journal's signals and the reply to an agent."""

    def __init__(self, signals: Signals, sink: Sink, metrics: Metrics) -> None:
        self._signals = signals
        self._sink = sink
        self._failures = metrics.unsignalled
        self._warned = -math.inf

    async def orders(self, asker: Event, accepted: Sequence[SignalAction], deadline: Deadline) -> Orders:
        """`asker` is the call that is about to be made, or any other event. Trouble of ours changes nothing."""
        try:
            chosen = await self._choose(asker, accepted, deadline)
            while _is_a_pause(chosen) and deadline.hold != "can" and deadline.left > TO_LOOK_AGAIN:
                await asyncio.sleep(POLL)
                chosen = await self._choose(asker, accepted, deadline)
            if not chosen:
                return Orders()
            if deadline.left < TO_ANSWER:  # what is claimed for a client that has gone is lost
                raise TimeoutError
            return await self._hand_over(asker, chosen, deadline)
        except Unavailable as outage:
            self._warn(asker, str(outage))
        except TimeoutError:
            self._warn(asker, "They were not found within the time for which it waits.")
        except Exception:
            log.exception("Signals cannot be delivered, because of an error in stallwatch.")
        self._failures.inc()
        return Orders(hold=deadline.hold == "does")

    def _warn(self, asker: Event, cause: str) -> None:
        if time.monotonic() > self._warned + WARN_EVERY:
            self._warned = time.monotonic()
            log.warning("Session %s was answered without any signals that wait for it. %s", asker.session, cause)

    async def _choose(self, asker: Event, accepted: Sequence[SignalAction], deadline: Deadline) -> list[Signal]:
        async with asyncio.timeout(deadline.left - TO_ANSWER):
            waiting = await asyncio.to_thread(self._signals.waiting, asker, time.time())
        usable = [signal for signal in waiting if signal.action in accepted]
        halts = [signal for signal in usable if signal.action in HALTS]
        if halts:
            return [max(halts, key=lambda signal: signal.action == "stop")]
        return [signal for signal in usable if signal.action != "deny" or _is_repeat(asker, signal)]

    async def _hand_over(self, asker: Event, chosen: list[Signal], deadline: Deadline) -> Orders:
        won = await asyncio.to_thread(self._signals.claim, chosen, time.time())
        claimed = [signal for signal in chosen if signal.id in won]
        given = [signal for signal in chosen if signal.id in won or signal.action in HALTS]
        blocker = next((signal for signal in given if signal.action in ("deny", *HALTS)), None)
        holds = bool(blocker and blocker.action == "pause" and deadline.hold)
        # A halt gets a receipt each time, in case the gateway that claimed it crashed. The journal keeps one.
        receipts = [_receipt(signal, signal, "delivered") for signal in given]
        if blocker and holds and deadline.hold == "does":
            receipts += [_receipt(to, blocker, "holding", asker) for to in (blocker, asker)]
        elif blocker and not holds and isinstance(asker, Call):
            receipts.append(_receipt(asker, blocker, "blocked", asker))
        try:
            await self._sink(receipts)
        except Exception:
            await asyncio.to_thread(self._signals.release, claimed)
            raise
        return _orders_for(given, blocker, holds)


def _orders_for(given: Sequence[Signal], blocker: Signal | None, holds: bool) -> Orders:
    """`blocker` is the one among the signals that keeps the call from being made."""
    texts = [signal.text for signal in given if signal.text and signal.action in ("nudge", "resume")]
    nudge = "\n".join(f"{MARK} {text}" for text in texts) or None
    if blocker is None:
        return Orders(nudge=nudge)
    reason = " ".join(filter(None, [MARK, HALTED.get(blocker.action), blocker.text]))
    if blocker.action == "stop":
        return Orders(stop=reason)
    return Orders(nudge=nudge, deny=reason, hold=holds)


def _is_a_pause(chosen: Sequence[Signal]) -> bool:
    return bool(chosen) and chosen[0].action == "pause"


def _is_repeat(asker: Event, denial: Signal) -> bool:
    if not isinstance(asker, Call):
        return False
    return digest(interpret(asker.tool, asker.args, denial.cwd).identity) in (denial.calls or ())


def _receipt(to: Event, signal: Signal, state: Any, about: Event | None = None) -> Receipt:
    return Receipt(
        v=1,
        id=f"stallwatch:{digest(signal.id, state, about.id if about else '')}",
        session=to.session,
        parent=to.parent,
        root=to.root,
        origin="monitor",
        seen=datetime.now(UTC),
        type="receipt",
        signal=signal.id,
        state=state,
        call_id=about.call_id if isinstance(about, Call) else None,
    )
