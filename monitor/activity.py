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
    "interruption": "waiting",
    "wait": "waiting",
    "end": "ended",
}
# After anything else the turn may be over, since not every log says when it is.
_AWAITS_MORE = ("user", "call", "result", "reasoning")


class Activity:
    def __init__(self) -> None:
        self.state: State = "running"
        self.started: datetime | None = None
        self.updated: datetime | None = None
        self.last = 0.0
        """When the agent was last heard from, in seconds since 1970."""
        self.worked = 0.0
        """Seconds, without the waits for a person."""
        self.is_due = False
        """Whether the agent owes another event."""
        self._heard: dict[str, float] = {}
        self._file_time: float | None = None

    def excuse(self, event: events.Event) -> None:
        """The agent is quiet because we hold it, which is neither silence, work nor idleness."""
        self.is_due, self.last = False, max(self.last, event.happened)

    def follow(self, event: events.Event) -> bool:
        """Whether the agent was heard from: not for the timer, or for what another origin has already gone past."""
        kind = event.role if isinstance(event, events.Message) else event.type
        state = _STATE_AFTER.get(kind)
        if event.origin == "monitor":
            self.state, self.last = state or self.state, self.last or event.happened
            return False
        time, happened = event.time and events.in_utc(event.time), event.happened
        if time and kind not in ("outcome", "label", "signal"):  # clocks in logs go backwards at times
            self.started = min(self.started or time, time)
            self.updated = max(self.updated or time, time)
        told = min(happened, time.timestamp()) if time and event.seen else happened
        self.last = self.last or happened
        self.is_due &= kind != "harness"  # the answer to a command that the person gave the harness itself
        if not state:
            return False
        own_order_holds = not (event.origin == "otlp-traces" and kind == "user")  # a turn's span is sent when it ends
        for origin, heard in self._heard.items():
            if told < heard and (origin != event.origin or not own_order_holds):
                return False
        if self.is_due and kind != "user":
            self.worked += max(0, happened - self.last)
        self.last = max(self.last, happened) if self._heard else happened  # bookkeeping may bear the file's time
        self._heard[event.origin] = told
        self.state, self.is_due = state, self._tells_the_time(event) and kind in _AWAITS_MORE
        return True

    def _tells_the_time(self, event: events.Event) -> bool:
        """A log without times has its file's, which is that of a copy unless the file was seen to grow."""
        if event.time or event.origin not in ("log", "stream"):
            return True
        self._file_time = self._file_time or event.happened
        return event.happened > self._file_time
