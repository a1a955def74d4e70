"""What fingerprints and reports keep of a session's steps: about a hundredth of its log."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel

from stallwatch.batch.runs.footprint import Footprint, Footsteps
from stallwatch.batch.runs.habits import Habits
from stallwatch.monitor import events
from stallwatch.monitor.merge.items import Exchange
from stallwatch.monitor.session import Session, Update
from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.atoms import Atom
from stallwatch.monitor.text import excerpt


class StepLine(NamedTuple):
    """One step."""

    number: int
    batch: int
    time: datetime | None
    call: str
    result: str
    progress: bool
    tokens_before: int | None
    usd_before: float | None
    added_tokens: int
    """What its result put into the context, roughly."""


class Passage(NamedTuple):
    """A message has the number of the last step before it."""

    step: int
    part: Literal["rule", "user", "agent", "call", "result"]
    text: str


class Trace(BaseModel):
    v: Literal[2] = 2
    """Raise it when what it holds changes: stored traces are then made anew."""
    atoms: list[Atom] = []
    habits: dict[str, int] = {}
    lines: list[StepLine] = []
    prompts: list[int] = []
    """The steps after which a person spoke or interrupted."""
    end: str | None = None
    """Why it ended, in the harness's word."""
    files: Footprint = Footprint()
    text: list[Passage] = []
    """All that was said, which is kept only for a review."""


class Tracer:
    """Listens to one session as the engine is fed."""

    def __init__(self, session: Session, with_text: bool = False) -> None:
        self._session = session
        self._with_text = with_text
        self._trace = Trace()
        self._habits = Habits()
        self._footsteps = Footsteps(self._trace.files)
        self._characters: Counter[str] = Counter()
        self._calls = 0
        self._last: Step | None = None

    def on_event(self, event: events.Event, update: Update) -> None:
        for step in update.steps:
            self._habits.observe(step, step.action)
            self._note(step, step.result_tokens)
            self._footsteps.observe(step)
        if self._with_text:
            self._trace.text += _passages(event, [step.exchange for step in update.steps], self._session.steps)
        match event:
            case events.Message(role="user") | events.Interruption():
                self._trace.prompts.append(self._calls)
                self._characters.clear()
            case events.Message():
                self._characters[event.role] += event.size or len(event.text)
            case events.End() if event.origin != "monitor":
                self._trace.end = event.reason and excerpt(event.reason, 60)
        if self._session.steps > self._calls:
            self._habits.speak(self._characters["agent"], self._characters["reasoning"])
            self._calls, self._characters = self._session.steps, Counter()

    def finish(self) -> Trace:
        """The session is of no further use after this."""
        for step in self._session.unanswered_steps():
            self._note(step, 0)
            self._trace.text += [Passage(step.number, "call", step.subject)] * self._with_text
        in_order = sorted(self._trace.text, key=lambda passage: (passage.step, passage.part not in ("call", "result")))
        self._trace.text = list(dict.fromkeys(in_order))  # several origins may tell one message
        self._trace.habits = self._habits.counts(self._last)
        return self._trace

    def _note(self, step: Step, result_tokens: int) -> None:
        self._last = step.without_text
        self._trace.atoms += step.atoms
        told = step.summary, step.result.headline, step.progress > Progress.NOTHING
        self._trace.lines.append(StepLine(step.number, step.batch, step.time, *told, *step.spent_before, result_tokens))


def _passages(event: events.Event, exchanges: list[Exchange], steps: int) -> Iterator[Passage]:
    for exchange in exchanges:
        number, call = exchange.number, exchange.call
        arguments = exchange.action.subject if exchange.action.in_shell else json.dumps(call.args, ensure_ascii=False)
        yield Passage(number, "call", f"{call.tool} {arguments}")
        if result := exchange.result:
            ending = f"(exit code {result.exit_code})" if result.exit_code else f"({result.status or 'ok'})"
            yield Passage(number, "result", f"{exchange.output} {ending}".removesuffix("(ok)").strip())
    match event:
        case events.Message(role="user" | "agent" as role) if event.text.strip():
            yield Passage(steps, role, event.text)
        case events.Rule():
            yield Passage(steps, "rule", event.text)


def trace_of(history: Iterable[events.Event], with_text: bool = False) -> Trace:
    """From the events of one session."""
    tracer = Tracer(session := Session(""), with_text)
    for event in history:
        tracer.on_event(event, session.apply(event))
    return tracer.finish()
