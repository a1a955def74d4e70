"""Whether an agent is at work, since when, and for how long."""

from datetime import datetime

from stallwatch.monitor import events
from stallwatch.monitor.record import State

# By a message's role or an event's type. The rest is bookkeeping, which neither keeps a session open nor reopens it.
_STATE_AFTER: dict[str, State] = {
    "user": "running",
    "agent": "running",
    "reasoning": "running",
    "call": "running",
    "result": "running",
    "answer": "running",
    "interruption": "waiting",
    "wait": "waiting",
    "end": "ended",
}
# After anything else the turn may be over, since not every log says when it is.
_AWAITS_MORE = ("user", "call", "result", "answer", "reasoning")
CLOCK_STEP = 30  # seconds by which a hook may be dated before an earlier one, without a change of the clock
_AFTER_THE_FACT = ("outcome", "label", "signal")


class Activity:
    """The state of an agent and its times, as its events show them."""

    def __init__(self) -> None:
        self.state: State = "running"
        self.started: datetime | None = None
        self.updated: datetime | None = None
        self.first_heard: float | None = None
        self.last_heard = 0.0
        """When the agent was last heard from, in seconds since 1970."""
        self.last_dated = 0.0
        """The same, without the lines of a dated log that have only its file's time, which a copy changes."""
        self.worked = 0.0
        """Seconds of work, without the waits for a person."""
        self.owes_event = False
        """The agent is in mid-turn, so another event must come."""
        self.last_lapse = 0.0
        """When it was last told of one."""
        self._latest_by_origin: dict[str, float] = {}
        self._file_time: float | None = None

    def on_hold(self, now: float) -> None:
        """The agent is quiet because we hold it, which is neither silence, work nor idleness."""
        self.owes_event = False
        self.last_heard = max(self.last_heard, now)

    def on_block(self) -> None:
        """The agent waits for a person, whatever else of its batch has run meanwhile."""
        if self.state != "ended":
            self.state = "waiting"
            self.owes_event = False

    def on_event(self, event: events.Event) -> bool:
        """Says whether the event is a sign of life. A timer is none, nor is what another origin has gone past."""
        kind = event.role if isinstance(event, events.Message) else event.type
        state = _STATE_AFTER.get(kind)
        happened = event.happened
        self.last_heard = self.last_heard or happened
        if isinstance(event, events.Lapse):
            self.last_heard += event.seconds
            self.last_lapse = happened
        if event.origin == "monitor":
            self.state = state or self.state
            return False
        stated = events.in_utc(event.time) if event.time else None
        if stated and kind not in _AFTER_THE_FACT:
            # Clocks in logs go backwards at times.
            self.started = min(self.started or stated, stated)
            self.updated = max(self.updated or stated, stated)
        if kind == "harness":
            self.owes_event = False  # the answer to a command that the person gave the harness itself
        earliest = min(happened, stated.timestamp()) if stated and event.seen else happened
        is_put_back = earliest < self._latest_by_origin.get(event.origin, 0) - CLOCK_STEP
        if is_put_back and event.origin == "hook" and happened >= self.last_heard:
            self._latest_by_origin = {event.origin: earliest}  # the other origins' times are by the old clock
        if state is None or self._is_overtaken(event.origin, kind, earliest):
            return False
        if self.owes_event and kind != "user":
            self.worked += max(0, happened - self.last_heard)
        # The bookkeeping before the first sign of life may bear the file's time.
        self.last_heard = max(self.last_heard, happened) if self._latest_by_origin else happened
        self.first_heard = self.first_heard or happened
        if stated or event.origin != "log" or not self.updated:
            self.last_dated = happened
        self._latest_by_origin[event.origin] = earliest
        self.state = state
        self.owes_event = self._tells_the_time(event) and kind in _AWAITS_MORE
        return True

    def _is_overtaken(self, origin: str, kind: str, time: float) -> bool:
        """Whether something later is known. An origin's own order counts for more than its clock."""
        is_in_order = not (origin == "otlp-traces" and kind == "user")  # a turn's span is sent when the turn ends
        for other, latest in self._latest_by_origin.items():
            if time < latest and (other != origin or not is_in_order):
                return True
        return False

    def _tells_the_time(self, event: events.Event) -> bool:
        """A log without times has its file's, which is that of a copy unless the file was seen to grow."""
        if event.time or event.origin not in ("log", "stream"):
            return True
        self._file_time = self._file_time or event.happened
        return event.happened > self._file_time
