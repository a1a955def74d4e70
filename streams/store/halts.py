"""A session's state as a person sees it.

A session's own state follows from its own events. But a pause or a stop also holds for the sub-agents below it, and a
stopped agent has not ended.
"""

from typing import Literal

from sqlalchemy import ColumnElement, case, select

from stallwatch.monitor.record import State
from stallwatch.streams.store.tables import listings, sessions, signals

ShownState = State | Literal["stopping", "stopped"]

_IS_IN_FORCE = signals.c.open & ~signals.c.body.contains('"state":"ignored"')
_IS_PAUSE = signals.c.action == "pause"
_IS_STOP = signals.c.action == "stop"
_HAS_ARRIVED = ~signals.c.body.contains('"state":"pending"')


def _is_held_by(halt: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same sessions as `Signals.waiting` gives the halt to."""
    halted = select(signals.c.session).where(halt, _IS_IN_FORCE).correlate(None)
    below_a_root = select(sessions.c.id).where(sessions.c.root.in_(halted)).correlate(None)
    return listings.c.session.in_(halted) | listings.c.parent.in_(halted) | listings.c.session.in_(below_a_root)


_OWN_STOPS = select(signals.c.session).where(_IS_STOP, _IS_IN_FORCE, _HAS_ARRIVED).correlate(None)

SHOWN_STATE = case(
    (listings.c.session.in_(_OWN_STOPS), "stopped"),
    (listings.c.state == "ended", "ended"),
    (_is_held_by(_IS_STOP & _HAS_ARRIVED), "stopped"),
    (_is_held_by(_IS_STOP), case((listings.c.state == "running", "stopping"), else_="stopped")),
    (_is_held_by(_IS_PAUSE), "paused"),
    else_=listings.c.state,
)
"""Of a row of `listings`."""
