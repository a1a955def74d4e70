"""What a policy would have done to finished logs. It is the live engine, with every signal withheld."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Event, Receipt, Signal, SignalAction, without_repeats
from stallwatch.monitor.history import with_hindsight
from stallwatch.monitor.policy.context import PolicyContext
from stallwatch.monitor.policy.rules import PERMITTED
from stallwatch.monitor.record import Summary
from stallwatch.monitor.run_tags import has_log
from stallwatch.monitor.session import Session


class Intervention(BaseModel):
    """A signal that the policy would have sent."""

    step: int
    action: SignalAction
    rule: str | None
    why: str | None
    text: str | None


class Rehearsal(BaseModel):
    """What the policy would have done to one session."""

    v: Literal[1] = 1
    session: str
    source: str | None
    steps: int
    outcome: Literal["pass", "fail"] | None
    signals: list[Intervention]
    """Up to the first stop, after which nothing would have happened."""
    steps_after_stop: int | None
    usd_after_stop: float | None


def rehearse(events: Iterable[Event], config: EngineConfig) -> list[Rehearsal]:
    rehearsers: dict[str, _Rehearser] = {}
    unsteered = (event for event in events if not isinstance(event, Signal | Receipt))
    for event in with_hindsight(without_repeats(unsteered)):
        if event.session not in rehearsers:
            rehearsers[event.session] = _Rehearser(Session(event.session, config))
        rehearsers[event.session].on_event(event)
    return [rehearser.result() for rehearser in rehearsers.values() if has_log(rehearser.session.summary())]


class _Rehearser:
    """Feeds one session, and notes the signals that it calls for."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._signals: list[Intervention] = []
        self._at_stop: Summary | None = None

    def on_event(self, event: Event) -> None:
        update = self.session.apply(event)
        if not (update.steps or update.alerts or update.findings):
            return
        context = PolicyContext(event.happened, notifies=True, rehearsal=True)
        while self._at_stop is None and (signal := self.session.signal_due(context)):
            self.session.apply(signal)
            if signal.withheld != "capped" and signal.action in PERMITTED[self.session.config.control]:
                self._note(signal)

    def result(self) -> Rehearsal:
        summary = self.session.summary()
        steps_after_stop = None
        usd_after_stop = None
        if self._at_stop:
            steps_after_stop = summary.steps - self._at_stop.steps
            if summary.cost_usd is not None:
                usd_after_stop = round(summary.cost_usd - (self._at_stop.cost_usd or 0), 6)
        return Rehearsal(
            **summary.model_dump(include={"session", "source", "steps", "outcome"}),
            signals=self._signals,
            steps_after_stop=steps_after_stop,
            usd_after_stop=usd_after_stop,
        )

    def _note(self, signal: Signal) -> None:
        fields = signal.model_dump(include={"action", "rule", "why", "text"})
        self._signals.append(Intervention(step=self.session.steps, **fields))
        if signal.action == "stop":
            self._at_stop = self.session.summary()
