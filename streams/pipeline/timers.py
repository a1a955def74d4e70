"""When a session's timers fire, by what only the pipeline knows: its sub-agents, and how late its events have come."""

import math
from dataclasses import dataclass

from stallwatch.monitor.events import End, Event, Notice
from stallwatch.streams.pipeline.open_session import LIVE_WITHIN, OpenSession
from stallwatch.streams.pipeline.uptime import Uptime
from stallwatch.streams.store.writer import Writer

MORE_WITHIN = 10  # seconds; events that are overdue when they come may be part of a backlog, so timers wait for more


@dataclass(frozen=True)
class Timers:
    """The timers of one transaction."""

    writer: Writer
    uptime: Uptime
    idle: float
    now: float
    are_held: bool
    """None may fire."""

    def due(self, opened: OpenSession) -> Event | None:
        if self.are_held:
            return None
        event = opened.session.timeout(self.idle, self.now, opened.seq + 1)
        if isinstance(event, End) and self._waits_for_sub_agent(opened):
            event = opened.session.timeout(math.inf, self.now, opened.seq + 1)
        if isinstance(event, Notice) and self._may_have_more(opened):
            return None
        return event

    def deadline(self, opened: OpenSession) -> float | None:
        """When the session is to be looked at again. None once it has ended."""
        if opened.is_behind:
            return self.now + MORE_WITHIN  # so that another process goes on with it, should this one die
        deadline = opened.session.deadline(self.idle)
        if deadline is None:
            return None
        if self._may_have_a_slow_clock(opened):
            until_end = opened.session.merger.activity.last_heard + opened.session.patience(self.idle)
            deadline = max(deadline, min(self.now + opened.session.config.silence, until_end))
        return deadline if deadline > self.now else self.now + min(MORE_WITHIN, self.idle)

    def _waits_for_sub_agent(self, opened: OpenSession) -> bool:
        return self.writer.has_working_sub_agent(opened.id, self.now - self.idle, self.now + MORE_WITHIN)

    def _may_have_more(self, opened: OpenSession) -> bool:
        """More of a backlog may follow, as it does just after a start, so the agent is not yet known to be silent."""
        was_heard_before_start = opened.session.merger.activity.last_heard < self.uptime.started
        return opened.has_new_events or (was_heard_before_start and self.now < self.uptime.started + MORE_WITHIN)

    def _may_have_a_slow_clock(self, opened: OpenSession) -> bool:
        """Its events were old when they came, and no outage explains that. Silence then counts from their arrival."""
        last_heard = opened.session.merger.activity.last_heard
        is_old = last_heard < self.now - LIVE_WITHIN
        return opened.changes.agent_was_heard and is_old and not self.uptime.was_down_at(last_heard)
