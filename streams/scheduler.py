"""Starts each job when it is due, in a process of its own.

So a job's arithmetic never holds up a live session, its libraries do not stay in memory, and its crash is only its own.
"""

import asyncio
import logging
from asyncio.subprocess import PIPE
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from stallwatch.streams.health import Health
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.jobs import JobStore, Lease
from stallwatch.streams.store.notes import mark_of

log = logging.getLogger(__name__)

LOOK_AGAIN = 15  # seconds, at most, after a job was due and there was nothing new
STALE_AFTER = 3600  # seconds; a job then runs without news, since its results also depend on the time


class Scheduler:
    def __init__(
        self, board: JobStore, periods: Mapping[str, float], command: Sequence[str], order: Callable[[Lease], bytes]
    ) -> None:
        """`command` runs one job, and reads its `order` from standard input. It renews the lease and finishes it."""
        self._board = board
        self._periods = {job: every for job, every in periods.items() if every}
        self._off = periods.keys() - self._periods.keys()
        self._command = command
        self._order = order
        self._faults: dict[str, str | None] = {}

    async def run(self, health: Health) -> None:
        await health.persist("scheduler", partial(asyncio.to_thread, self._board.enrol, self._periods, self._off))
        running: dict[str, asyncio.Task[bool]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                idle = [job for job in self._periods if job not in running or running[job].done()]
                for lease in await health.persist("scheduler", partial(asyncio.to_thread, self._claim_due, idle)):
                    running[lease.job] = group.create_task(self._supervise(lease))
                await asyncio.sleep(1)

    async def run_once(self) -> bool:
        """Each job that is switched on, due or not, until it has no more to do. False if one failed."""
        self._board.enrol(self._periods)
        return all([await self._run_now(job, every) for job, every in self._periods.items()])

    async def _run_now(self, job: str, every: float) -> bool:
        while lease := self._board.claim(job, every, mark_of(self._board.database), early=True):
            if not await self._supervise(lease):
                return False
            if self._board.states()[job].mark is not None:
                return True
        log.info("The job %s is left to the scheduler that is running it.", job)
        return True

    def _claim_due(self, idle: Sequence[str]) -> list[Lease]:
        states, now = self._board.states(), self._board.clock()
        if switched_off := {job: self._periods[job] for job in idle if states[job].due is None}:
            self._board.enrol(switched_off)  # by a scheduler with other settings
        due = [states[job] for job in idle if max(states[job].due or now + 1, states[job].held_until or 0) <= now]
        mark, leases = mark_of(self._board.database) if due else "", []
        for state in due:
            is_stale = mark and now - (state.succeeded or 0) >= STALE_AFTER
            if mark == (state.mark or "") and not (is_stale or state.holder or state.failures):
                self._board.postpone(state.name, min(self._periods[state.name], LOOK_AGAIN))
            elif lease := self._board.claim(state.name, self._periods[state.name], mark):
                leases.append(lease)
        return leases

    async def _supervise(self, lease: Lease) -> bool:
        try:
            fault = await self._execute(lease)
        except asyncio.CancelledError:
            with suppress(Unavailable):
                self._board.release(lease)
            raise
        except OSError as error:
            fault = f"It could not be started ({error.strerror})."
        if fault and fault != self._faults.get(lease.job):
            log.error("The job %s failed. %s", lease.job, fault)
        self._faults[lease.job] = fault
        if fault:
            with suppress(Unavailable):  # then the lease runs out, and the job is taken up as after a crash
                await asyncio.to_thread(self._board.fail, lease, fault)
        return not fault

    async def _execute(self, lease: Lease) -> str | None:
        """What went wrong, if anything."""
        # In a group of its own, so that Ctrl-C reaches it only through us.
        process = await asyncio.create_subprocess_exec(*self._command, stdin=PIPE, stdout=PIPE, process_group=0)
        try:
            output, _ = await process.communicate(self._order(lease))
        finally:
            if process.returncode is None:
                process.terminate()
                await process.wait()
        said = output.decode(errors="replace").splitlines()
        if process.returncode:
            return " ".join(said) or f"Its process ended with status {process.returncode}."
        for line in said:
            log.info("%s", line)
        return None
