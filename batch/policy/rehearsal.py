"""What a policy would have done to finished logs. It is the live engine, with every signal withheld."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Event, Receipt, Signal, SignalAction, without_repeats
from stallwatch.monitor.labels import with_final_labels
from stallwatch.monitor.policy.context import PolicyContext
from stallwatch.monitor.policy.rules import PERMITTED
from stallwatch.monitor.run_tags import has_log
from stallwatch.monitor.session import Session


class Intervention(BaseModel):
    step: int
    action: SignalAction
    rule: str | None
    why: str | None
    text: str | None


class Rehearsal(BaseModel):
    v: Literal[1] = 1
    session: str
    source: str | None
    steps: int
    outcome: Literal["pass", "fail"] | None
    signals: list[Intervention]
    """Up to the first stop, after which nothing would have happened."""
    steps_after_stop: int | None
    usd_after_stop: float | None


@dataclass
class _Run:
    session: Session
    signals: list[Intervention] = field(default_factory=list)
    at_stop: tuple[int, float | None] | None = None


def rehearse(events: Iterable[Event], watching: EngineConfig) -> list[Rehearsal]:
    runs: dict[str, _Run] = {}
    unsteered = (event for event in events if not isinstance(event, Signal | Receipt))
    for event in with_final_labels(without_repeats(unsteered)):
        if event.session not in runs:
            runs[event.session] = _Run(Session(event.session, watching))
        _follow(runs[event.session], event)
    return [_told(run) for run in runs.values() if has_log(run.session.summary())]


def _follow(run: _Run, event: Event) -> None:
    session, occasion = run.session, PolicyContext(event.happened, notifies=True, rehearsal=True)
    update = session.apply(event)
    while (update.steps or update.alerts) and not run.at_stop and (signal := session.signal_due(occasion)):
        session.apply(signal)
        if signal.withheld != "capped" and signal.action in PERMITTED[session.config.control]:
            told = signal.model_dump(include={"action", "rule", "why", "text"})
            run.signals.append(Intervention(step=session.steps, **told))
            if signal.action == "stop":
                run.at_stop = session.steps, session.summary().cost_usd


def _told(run: _Run) -> Rehearsal:
    summary = run.session.summary()
    steps, usd = run.at_stop or (None, None)
    return Rehearsal(
        **summary.model_dump(include={"session", "source", "steps", "outcome"}),
        signals=run.signals,
        steps_after_stop=None if steps is None else summary.steps - steps,
        usd_after_stop=None if steps is None or summary.cost_usd is None else round(summary.cost_usd - (usd or 0), 6),
    )
