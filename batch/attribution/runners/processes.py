"""Child processes that end, with all that they started, when a replay is given up."""

import asyncio
import json
import os
import shutil
import signal
import tempfile
from asyncio.subprocess import DEVNULL, PIPE, STDOUT, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.monitor.errors import UserError

LONGEST_OUTPUT = 2**26  # bytes
GRACE = 2.0  # seconds
_CHUNK = 2**16
_QUOTED = 2000  # bytes


async def finish(command: Sequence[str], seconds: float | None = None) -> tuple[int | None, bytes]:
    """Its exit status, or None if it ran out of time, and the start of all that it wrote."""
    process = await asyncio.create_subprocess_exec(
        *command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, start_new_session=True
    )
    assert process.stdout
    output = bytearray()
    try:
        async with asyncio.timeout(seconds):
            while chunk := await process.stdout.read(_CHUNK):
                output += chunk[: LONGEST_OUTPUT - len(output)]
            return await process.wait(), bytes(output)
    except TimeoutError:
        return None, bytes(output)
    finally:
        if process.returncode is None:
            await _kill(process)


def programs_among(names: Sequence[str]) -> list[str]:
    """Those that are on PATH."""
    return [os.path.abspath(found) for found in map(shutil.which, names) if found]


def program_among(names: Sequence[str], otherwise: str) -> str:
    for found in programs_among(names):
        return found
    raise UserError(otherwise)


def last_line(output: bytes) -> str:
    return output[-_QUOTED:].decode(errors="replace").strip().rpartition("\n")[2]


class LineServer:
    """A program that answers a line of JSON with a line of JSON.

    After any fault it is started anew, or a late answer would be taken for that of the next request.
    """

    def __init__(self, command: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
        self._command = command
        self._variables = os.environ | dict(variables or {})
        self._process: Process | None = None
        self._errors = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115

    async def ask(self, request: object) -> dict[str, Any]:
        try:
            process = await self._ready()
            answer = _parsed(await self._exchange(process, json.dumps(request).encode() + b"\n"))
        except BaseException:
            await self.stop()
            raise
        if answer.get("error") is not None:
            cost = answer.get("cost_usd")
            is_cost = isinstance(cost, int | float) and 0 <= cost < 1e9
            raise ReplayFailed(str(answer["error"]) or "an error without a message", cost if is_cost else None)
        return answer

    async def close(self) -> None:
        try:
            if self._process and self._process.stdin:
                self._process.stdin.close()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._process.wait(), GRACE)
        finally:
            await self.stop()
            self._errors.close()

    async def _ready(self) -> Process:
        if self._process and self._process.stdout:
            with suppress(TimeoutError):
                async with asyncio.timeout(0):
                    unasked = await self._process.stdout.read(_CHUNK)
                if not unasked.isspace():  # it has ended, or spoken out of turn
                    await self.stop()
        self._errors.truncate(0)
        self._process = self._process or await asyncio.create_subprocess_exec(
            *self._command, stdin=PIPE, stdout=PIPE, stderr=self._errors, env=self._variables, start_new_session=True
        )
        return self._process

    async def _exchange(self, process: Process, request: bytes) -> bytes:
        assert process.stdin and process.stdout
        process.stdin.write(request)
        answer = bytearray()
        while chunk := await process.stdout.read(_CHUNK):
            answer += chunk if answer else chunk.lstrip()
            if answer and b"\n" in answer[-len(chunk) :]:
                break
            if len(answer) > LONGEST_OUTPUT:
                raise ReplayFailed(f"the runner's answer is longer than {LONGEST_OUTPUT >> 20} MiB")
        if answer:
            return bytes(answer)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), GRACE)
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - _QUOTED))
        said = last_line(self._errors.read())
        cause = f"the runner ended without an answer (status {process.returncode})"
        raise ReplayFailed(f"{cause}: {said}" if said else cause)

    async def stop(self) -> None:
        process = self._process
        self._process = None
        if process:
            await _kill(process)


@asynccontextmanager
async def line_servers(
    count: int, command: Sequence[str], variables: Mapping[str, str] | None = None
) -> AsyncIterator[list[LineServer]]:
    """Each starts when it is first asked."""
    servers = [LineServer(command, variables) for _ in range(count)]
    try:
        yield servers
    finally:
        await asyncio.gather(*(server.close() for server in servers))


def _parsed(line: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        answer = json.loads(line.decode("utf-8-sig", "replace"))
        if isinstance(answer, dict):
            return answer
    raise ReplayFailed(
        f"the runner's answer is not one line with a JSON object: {line[:_QUOTED].decode(errors='replace')}"
    )


async def _kill(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(TimeoutError):  # a child that has left the group may hold the pipe open
        await asyncio.wait_for(process.communicate(), GRACE)
