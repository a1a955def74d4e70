"""Control by hand: for the API, the console and the command line."""

import asyncio
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError

from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.events import HALTS, MAX_SIGNAL_TEXT, Envelope, Signal
from stallwatch.monitor.policy.ledger import status_of
from stallwatch.monitor.policy.rules import has_tags
from stallwatch.monitor.policy.steering import LONG_LIFE, UNREACHABLE
from stallwatch.monitor.record import AlertKind, SignalStatus, Summary
from stallwatch.monitor.sources.intake import Intake, storable
from stallwatch.monitor.text import digest
from stallwatch.streams.pipeline import Sink
from stallwatch.streams.store.journal import Journal

Found = TypeVar("Found")

NUDGE_LIFE = 3600  # seconds; a person's words keep for longer than a rule's, which are about the last few steps


class NoSuchSession(UserError):
    pass


class Uncontrollable(UserError):
    """The session has ended, or the signal cannot reach it."""


class _Checked(BaseModel, extra="forbid", frozen=True, str_strip_whitespace=True):
    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise UserError(f"The {cls.__name__.lower()} is wrong: {first_cause(error)}.") from None


class Command(_Checked, frozen=True):
    action: Literal["nudge", "pause", "resume", "stop"]
    text: str | None = Field(default=None, max_length=MAX_SIGNAL_TEXT)
    """For the agent."""
    by: str = Field(default="api", min_length=1, max_length=100)
    why: str | None = Field(default=None, max_length=MAX_SIGNAL_TEXT)
    """For the audit trail."""
    id: str | None = Field(default=None, min_length=1, max_length=100)
    """With one, sending the command again is safe."""


class LiveSelection(_Checked, frozen=True):
    """Of the sessions that have not ended. With no condition, all of them."""

    tags: dict[str, str] = {}
    harness: str | None = None
    alert: AlertKind | None = None

    def has(self, session: Summary) -> bool:
        is_alike = self.harness in (None, session.harness) and self.alert in (None, *session.open_alerts)
        return is_alike and has_tags(session.tags, self.tags)


class ControlResult(BaseModel):
    session: str
    signal: SignalStatus | None = None
    refusal: str | None = None


class Control:
    def __init__(self, intake: Intake, sink: Sink, journal: Journal, lag: float) -> None:
        """`lag` is how many seconds an acknowledged event may take to reach the journal."""
        self._intake = intake
        self._sink = sink
        self._journal = journal
        self._lag = lag

    async def send(self, id: str, command: Command) -> SignalStatus:
        """Raises `NoSuchSession`, `Uncontrollable` or another `UserError`."""
        _check(command)
        session = await self._awaited(partial(self._journal.summary, storable(id)), time.monotonic() + self._lag)
        if session is None:
            raise NoSuchSession("There is no such session.")
        [answer] = await self._send([session], command)
        if answer.signal is None:
            raise Uncontrollable(answer.refusal)
        return answer.signal

    async def send_to_all(self, selection: LiveSelection, command: Command) -> list[ControlResult]:
        _check(command)
        chosen = {s.session: s for s in await asyncio.to_thread(self._journal.unended) if selection.has(s)}
        # A halt holds for a session's sub-agents too.
        covering = {s.session for s in chosen.values() if command.action in HALTS and command.action in s.obeys}
        own = [s for s in chosen.values() if s.parent not in covering and (s.steps or s.obeys)]
        if command.action == "resume":
            own = await asyncio.to_thread(lambda: [s for s in own if s.session in self._halted_for(s)])
        return await self._send(sorted(own, key=lambda s: s.session), command)

    async def _send(self, sessions: list[Summary], command: Command) -> list[ControlResult]:
        refusals = await asyncio.to_thread(lambda: {s.session: self._refusal(s, command) for s in sessions})
        willing = [session for session in sessions if not refusals[session.session]]
        signals = await asyncio.to_thread(lambda: [self._signal(session, command) for session in willing])
        refusals |= {refusal.event.session: refusal.reason for refusal in await self._sink(signals)}
        answers = {id: ControlResult(session=id, refusal=refusal) for id, refusal in refusals.items()}
        steps, give_up = {s.session: s.steps for s in willing}, time.monotonic() + self._lag
        for signal in signals:
            if not refusals[signal.session]:
                stored = partial(self._journal.signals.status, signal.session, signal.id)
                # With no worker to read it, it is still safe in Kafka.
                queued = status_of(signal, "pending", steps[signal.session])
                answers[signal.session].signal = await self._awaited(stored, give_up) or queued
        return list(answers.values())

    def _refusal(self, session: Summary, command: Command) -> str | None:
        if session.state == "ended":
            return "The session has ended."
        if command.action not in session.obeys:
            return f"The agent does not carry out a {command.action}." if session.obeys else UNREACHABLE
        if command.action == "resume" and (halted := self._halted_for(session)) and session.session not in halted:
            return f"It is halted with the session above it, so resume {min(halted)}."
        return None

    def _halted_for(self, session: Summary) -> set[str]:
        """The sessions whose pause or stop holds for this one."""
        asker = Envelope(v=1, id="-", session=session.session, parent=session.parent)
        return {s.session for s in self._journal.signals.waiting(asker, time.time()) if s.action in HALTS}

    def _signal(self, session: Summary, command: Command) -> Signal:
        now = datetime.now(UTC)
        expires = now + timedelta(seconds=NUDGE_LIFE if command.action == "nudge" else LONG_LIFE)
        id = f"stallwatch:{digest(session.session, command.action, command.id or uuid.uuid4().hex)}"
        envelope = {"v": 1, "id": id, "session": session.session, "root": self._journal.root_of(session.session)}
        draft = command.model_dump() | envelope | {"origin": "monitor", "type": "signal"}
        signal = self._intake.admit(draft | {"expires": expires.isoformat()}, now)
        assert isinstance(signal, Signal)
        return signal

    async def _awaited(self, look: Callable[[], Found | None], give_up: float) -> Found | None:
        while (found := await asyncio.to_thread(look)) is None and time.monotonic() < give_up:
            await asyncio.sleep(0.05)
        return found


def _check(command: Command) -> None:
    if command.action == "nudge" and not command.text:
        raise UserError("A nudge needs a `text`.")
