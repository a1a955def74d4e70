"""Which parts of a role work, and the loop in which background work is retried."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.errors import Unavailable, Unwritable

log = logging.getLogger(__name__)
Result = TypeVar("Result")

HUNG_AFTER = 60  # seconds without a sign of life
RETRY_AFTER = 1  # seconds


class _Fault(NamedTuple):
    part: str
    sentence: str
    """For /healthz, which needs no token, so it names no address."""


class Health:
    """The state of a role's parts. It says once when one fails, and once when it is back.

    The parts that it is given must keep turning. Any part is down for as long as some work of that part fails, so a
    query that succeeds does not hide a write that does not.
    """

    def __init__(self, *parts: str) -> None:
        self._beats: dict[str, float | None] = dict.fromkeys(parts)
        self._known = set(parts)
        self._failing: dict[object, _Fault] = {}

    def beat(self, part: str) -> None:
        if part in self._beats:
            self._beats[part] = time.monotonic()

    def faults(self) -> dict[str, str]:
        stalled = (part for part, beat in self._beats.items() if not beat or time.monotonic() - beat > HUNG_AFTER)
        failing = dict(list(self._failing.values()))  # a copy, since a scrape reads it from another thread
        return {part: f"The {part} is not ready." for part in stalled} | failing

    def hangs(self) -> bool:
        """Whether a part has stopped turning with no fault to explain it, so that a restart may help."""
        beats = filter(None, list(self._beats.values()))
        return not self._failing and any(time.monotonic() - beat > HUNG_AFTER for beat in beats)

    def parts(self) -> dict[str, bool]:
        faults = self.faults()
        return {part: part not in faults for part in sorted(self._known)}

    async def persist(self, part: str, work: Callable[[], Awaitable[Result]]) -> Result:
        """Does the work until it succeeds. It raises only a `UserError` that is no outage, which needs a person."""
        this_work = object()
        try:
            while True:
                try:
                    result = await work()
                    break
                except Unavailable as outage:
                    self._note_outage(this_work, part, outage)
                except UserError:
                    raise
                except Exception:
                    log.exception("The %s has met an error in stallwatch. Retrying.", part)
                    self._failing[this_work] = _Fault(part, f"The {part} fails with an error; see the log.")
                self._known.add(part)
                await asyncio.sleep(RETRY_AFTER)
        finally:
            had_failed = self._failing.pop(this_work, None)
        self.beat(part)
        if had_failed and part not in self.faults():
            log.info("The %s works again.", part)
        return result

    async def repeat(self, part: str, work: Callable[[], Awaitable[object]], every: float = 1) -> None:
        while True:
            await self.persist(part, work)
            await asyncio.sleep(every)

    def _note_outage(self, work: object, part: str, outage: Unavailable) -> None:
        state = "cannot be written" if isinstance(outage, Unwritable) else "is unavailable"
        fault = _Fault(part, f"The {part} {state}.")
        if fault not in self._failing.values():
            log.error("%s Retrying.", outage)
        self._failing[work] = fault
