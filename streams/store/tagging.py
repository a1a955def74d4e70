"""Gives the events of a token that is bound to tags those tags."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from stallwatch.monitor.events import Event, Facts
from stallwatch.monitor.teams import Binding, is_within
from stallwatch.monitor.text import digest
from stallwatch.streams.store.tags import marks_of, tags_of

_ENVELOPE = {"v", "session", "parent", "root", "time", "seen", "origin", "run"}


def with_bound_tags(event: Event, binding: Binding) -> Event:
    """The token's tags replace what the event says. They come last, since a session keeps only its latest tags."""
    if not binding or not isinstance(event, Facts) or not event.tags:
        return event
    bound = dict(binding)
    others = {name: value for name, value in event.tags.items() if name not in bound}
    return event.model_copy(update={"tags": others | bound})


def with_sessions_tagged(
    connection: Connection, batch: Sequence[Event], bindings: Mapping[str, Binding]
) -> list[Event]:
    """The batch, with an event that states the tags before the first of each session that lacks them."""
    stored = tags_of(connection, bindings, only_own=True)
    lacking = {session: binding for session, binding in bindings.items() if not is_within(stored[session], binding)}
    events: list[Event] = []
    for event in batch:
        if binding := lacking.pop(event.session, None):
            own = {"id": f"stallwatch:tags:{digest(*marks_of(binding))}", "type": "session", "tags": dict(binding)}
            events.append(Facts.model_validate(event.model_dump(include=_ENVELOPE) | own))
        events.append(event)
    return events
