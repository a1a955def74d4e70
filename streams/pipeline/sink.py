"""The way in which events are handed on towards the journal: to the pipeline, to Kafka or to a gateway."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from stallwatch.monitor.events import Event


@dataclass(frozen=True)
class Refusal:
    """An event that will not be stored, however often it is sent."""

    event: Event
    reason: str


Sink = Callable[[Sequence[Event]], Awaitable[list[Refusal]]]
"""Takes events on their way to the journal, and returns once each is durable or refused."""
