"""Starts each job when it is due, in a process of its own.

So a job's arithmetic never holds up a live session, its libraries do not stay in memory, and its crash is only its own.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from stallwatch.streams.database import Unavailable
from stallwatch.streams.jobs import Board, Lease
from stallwatch.streams.notes import mark_of
from stallwatch.streams.service import Health

log = logging.getLogger(__name__)

LOOK_AGAIN = 15  # seconds, at most, after a job was due and found nothing new


@dataclass(frozen=True)
class Plan:
    every: float
    """Seconds; 0 is never."""
    needs_news: bool


class Scheduler:
    def __init__(
        self, board: Board, plans: Mapping[str, Plan], command: Sequence[str], order: Callable[[Lease], bytes]
    ) -> None:
        """`command` runs one job, and reads its `order` from standard input. It renews the lease and finishes it."""
        self._board = board
        self._plans = plans
        self._command = command
        self._order = order

    async def run(self, health: Health) -> None:
        await health.persist("journal", partial(asyncio.to_thread, self._enrol))
        running: dict[str, asyncio.Task[bool]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                idle = [name for name in self._plans if name not in running or running[name].done()]
                for lease in await health.persist("journal", partial(asyncio.to_thread, self._claim_due, idle)):
                    running[lease.job] = group.create_task(self._supervise(lease))
                await asyncio.sleep(1)

    async def run_once(self) -> bool:
        """Each job that is switched on, due or not, until it has no more to do. False if one failed."""
        self._enrol()
        fine = True
        for name, plan in self._plans.items():
            while plan.every:
                lease = self._board.claim(name, plan.every, mark_of(self._board.database), early=True)
                if not lease:
                    log.info("The job %s is left to the scheduler that is running it.", name)
                elif not await self._supervise(lease):
                    fine = False
                elif self._board.states()[name].mark is None:
                    continue
                break
        return fine

    def _enrol(self) -> None:
        self._board.enrol({name: plan.every for name, plan in self._plans.items()})

    def _claim_due(self, names: Sequence[str]) -> list[Lease]:
        states, now = self._board.states(), self._board.clock()
        due = [
            states[name]
            for name in names
            if self._plans[name].every and max(states[name].due or now + 1, states[name].held_until or 0) <= now
        ]
        mark, leases = mark_of(self._board.database) if due else "", []
        for state in due:
            plan = self._plans[state.name]
            is_settled = mark == (state.mark or "") and not state.holder and not state.failures
            if plan.needs_news and is_settled:
                self._board.postpone(state.name, min(plan.every, LOOK_AGAIN))
            elif lease := self._board.claim(state.name, plan.every, mark):
                leases.append(lease)
        return leases

    async def _supervise(self, lease: Lease) -> bool:
        # After an outage the lease runs out, and the job is taken up as after a crash.
        with suppress(Unavailable):
            try:
                status = await self._execute(lease)
            except asyncio.CancelledError:
                with suppress(Unavailable):
                    self._board.release(lease)
                raise
            except OSError as error:
                status = f"it could not be started ({error.strerror})"
            if status and await asyncio.to_thread(self._board.fail, lease, status):
                log.error("The job %s failed: %s.", lease.job, status)
            return not status
        return False

    async def _execute(self, lease: Lease) -> str | None:
        """What went wrong, if anything."""
        process = await asyncio.create_subprocess_exec(*self._command, stdin=asyncio.subprocess.PIPE)
        try:
            await process.communicate(self._order(lease))
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
        return f"its process ended with status {process.returncode}" if process.returncode else None
