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
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.signals import Signals

log = logging.getLogger(__name__)

USUAL_WAIT = 4.0  # seconds; within any hook's time-out, and the server's own time to shut down
TO_ANSWER = 0.1  # seconds that a claim and its receipt are given
POLL = 0.2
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

    async def orders(self, asker: Event, accepted: Sequence[SignalAction], patience: Deadline) -> Orders:
        """`asker` is the call that is about to be made, or any other event. Trouble of ours changes nothing."""
        try:
            chosen = await self._choose(asker, accepted, patience)
            while chosen and chosen[0].action == "pause" and patience.hold != "can" and patience.left > 5 * POLL:
                await asyncio.sleep(POLL)
                chosen = await self._choose(asker, accepted, patience)
            # What is claimed for a client that has gone is lost.
            if chosen and patience.left < TO_ANSWER:
                raise TimeoutError
            return await self._hand_over(asker, chosen, patience) if chosen else Orders()
        except Unavailable as outage:
            self._warn(asker, str(outage))
        except TimeoutError:
            self._warn(asker, "They were not found within the time for which it waits.")
        except Exception:
            log.exception("Signals cannot be delivered, because of an error in stallwatch.")
        self._failures.inc()
        return Orders(hold=patience.hold == "does")

    def _warn(self, asker: Event, cause: str) -> None:
        if time.monotonic() > self._warned + WARN_EVERY:
            self._warned = time.monotonic()
            log.warning("Session %s was answered without any signals that wait for it. %s", asker.session, cause)

    async def _choose(self, asker: Event, accepted: Sequence[SignalAction], patience: Deadline) -> list[Signal]:
        async with asyncio.timeout(patience.left - TO_ANSWER):
            waiting = await asyncio.to_thread(self._signals.waiting, asker, time.time())
        if halts := [signal for signal in waiting if signal.action in HALTS and signal.action in accepted]:
            return [max(halts, key=lambda signal: signal.action == "stop")]
        return [s for s in waiting if s.action in accepted and (s.action != "deny" or _is_repeat(asker, s))]

    async def _hand_over(self, asker: Event, chosen: list[Signal], patience: Deadline) -> Orders:
        won = await asyncio.to_thread(self._signals.claim, chosen, time.time())
        claimed = [signal for signal in chosen if signal.id in won]
        given = [signal for signal in chosen if signal.id in won or signal.action in HALTS]
        bar = next((signal for signal in given if signal.action in ("deny", *HALTS)), None)
        holds = bool(bar and bar.action == "pause" and patience.hold)
        # A halt's again each time, in case the gateway that claimed it crashed. The journal keeps one.
        receipts = [_receipt(signal, signal, "delivered") for signal in given]
        if bar and holds and patience.hold == "does":
            receipts += [_receipt(to, bar, "holding", asker) for to in (bar, asker)]
        elif bar and not holds and isinstance(asker, Call):
            receipts.append(_receipt(asker, bar, "blocked", asker))
        try:
            await self._sink(receipts)
        except Exception:
            await asyncio.to_thread(self._signals.release, claimed)
            raise
        words = "\n".join(f"{MARK} {s.text}" for s in given if s.text and s.action in ("nudge", "resume"))
        reason = " ".join(filter(None, [MARK, HALTED.get(bar.action), bar.text])) if bar else None
        if bar and bar.action == "stop":
            return Orders(stop=reason)
        return Orders(nudge=words or None, deny=reason, hold=holds)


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
