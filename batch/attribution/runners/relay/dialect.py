"""What the relay must know of a model's API."""

import json
from typing import Any, Protocol

from stallwatch.batch.attribution.runners.meter import ReplayMeter
from stallwatch.batch.models.errors import parsed_body
from stallwatch.batch.runs.trajectory import ToolCall

Json = dict[str, Any]

RESUMING_PROMPT = "Go on where you were. (stallwatch has resumed this session.)"


class Dialect(Protocol):
    """One API, as one harness uses it."""

    @property
    def route(self) -> str:
        """Where the model is asked."""

    @property
    def free_routes(self) -> tuple[str, ...]: ...

    @property
    def limit_name(self) -> str:
        """The field that limits a reply's tokens."""

    @property
    def headers(self) -> tuple[str, ...]:
        """The beginnings of the names of those that are passed on."""

    def is_turn(self, request: Json) -> bool:
        """Whether it asks for the agent's next move, and not for a title or the like."""

    def goes_online(self, request: Json) -> bool:
        """Whether it offers a tool that the API itself would run on the agent's behalf."""

    def as_logged(self, request: Json) -> Json:
        """Without what resuming has added."""

    def mended(self, request: Json, error: bytes) -> Json | None:
        """Without what the API has refused, if it can do without."""

    def played(self, move: ToolCall | str, request: Json) -> str:
        """A call, or words that end the turn, as the API would stream them."""

    def bill(self, meter: ReplayMeter, reply: bytes) -> None: ...


def event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def records_in(reply: bytes) -> list[Json]:
    """A reply is one record, or a stream of them."""
    events = [line.removeprefix(b"data:") for line in reply.splitlines() if line.startswith(b"data:")]
    return [record for record in map(parsed_body, events or [reply]) if isinstance(record, dict)]
