"""An agent's question for signals. Only ids are read to make it, so a call that cannot be stored can still ask."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import ValidationError

from stallwatch.client.outline import MAX_ID
from stallwatch.client.transport import HOLD, KEEPS, WAIT
from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.events import EVENT, Event, Message, SignalAction
from stallwatch.monitor.sources.intake import storable
from stallwatch.streams.api.afterwork import Afterwork
from stallwatch.streams.api.clocks import by_our_clock
from stallwatch.streams.store.tokens import Holder

USUAL_WAIT = 4.0  # seconds; within any hook's time-out, and the server's own time to shut down
MAX_PROMPTS = 8
_NAMING = ("v", "id", "session", "parent", "root", "origin")

Json = dict[str, Any]


@dataclass(frozen=True)
class Deadline:
    """How long a client waits for this answer, and what it can do meanwhile."""

    until: float
    hold: str | None
    """Whether it `can` wait out a pause, or already `does`."""
    keeps: bool
    """It still has the payload, and sends it later unless it is stored now."""

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> Self:
        seconds = USUAL_WAIT
        with suppress(KeyError, ValueError):
            seconds = min(seconds, float(headers[WAIT]))
        return cls(time.monotonic() + seconds, headers.get(HOLD), KEEPS in headers)

    @property
    def left(self) -> float:
        return self.until - time.monotonic()


@dataclass(frozen=True)
class Question:
    """Who asks for signals, and which it can obey at this moment."""

    holder: Holder
    asker: Event
    """The call that is about to be made, or else a `wait`. It has nothing but ids."""
    draft: Json
    """The whole of the asker, not yet admitted."""
    accepted: Sequence[SignalAction]
    prompts: Sequence[Message]
    """People's prompts that came before the question, and may not have been analysed yet."""
    deadline: Deadline
    afterwork: Afterwork


def asker_in(draft: Json) -> Event:
    """The ids of a draft, as an event. Raises `UserError` if they name no session."""
    fields = _naming_fields(draft) | {"type": "wait"}
    if draft.get("type") == "call":
        call_id = draft.get("call_id")
        is_usable = isinstance(call_id, str) and 0 < len(call_id) <= MAX_ID
        fields |= {"type": "call", "tool": "", "call_id": storable(str(call_id)) if is_usable else None}
    try:
        return EVENT.validate_python(fields)
    except ValidationError as error:
        raise UserError(f"The body is not a standard event: {first_cause(error)}.") from None


def prompts_in(drafts: Iterable[object], offset: timedelta | None) -> list[Message]:
    """The drafts that are a person's prompt, dated by our clock."""
    prompts = []
    for draft in drafts:
        if isinstance(draft, dict) and draft.get("type") == "message":
            with suppress(ValidationError):
                event = by_our_clock(_unchecked, offset)(draft, datetime.now(UTC))
                if isinstance(event, Message) and event.is_by_a_person:
                    prompts.append(event)
    return prompts[-MAX_PROMPTS:]


def _unchecked(draft: Json, _now: datetime) -> Event:
    """Not redacted, since it is neither stored nor shown."""
    return EVENT.validate_python(draft | _naming_fields(draft))


def _naming_fields(draft: Json) -> Json:
    given = {name: draft[name] for name in _NAMING if draft.get(name) is not None}
    return {name: storable(value) if isinstance(value, str) else value for name, value in given.items()}
