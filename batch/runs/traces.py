"""What fingerprints and reports keep of a session's steps: about a hundredth of its log."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel

from stallwatch.batch.recap.recap import Recap, Recapper
from stallwatch.batch.runs.footprint import Footprint, FootprintTracker
from stallwatch.batch.runs.habits import Habits
from stallwatch.monitor import events
from stallwatch.monitor.history import with_hindsight
from stallwatch.monitor.merge.items import Exchange, Text
from stallwatch.monitor.session import Session, Update
from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.atoms import Atom
from stallwatch.monitor.text import excerpt

TraceVersion = Literal[5]
"""Raise it when what a trace holds changes: stored traces are then made anew."""


class StepLine(NamedTuple):
    """The outline of one step."""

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
    """A text of the conversation. A message has the number of the last step before it."""

    step: int
    part: Literal["rule", "user", "agent", "call", "result"]
    text: str


class Trace(BaseModel):
    """The outline of a session's steps, with its habits and the files that it touched."""

    v: TraceVersion = 5
    atoms: list[Atom] = []
    habits: dict[str, int] = {}
    lines: list[StepLine] = []
    prompts: list[int] = []
    """The steps after which a person spoke or interrupted."""
    end: str | None = None
    """Why it ended, in the harness's word."""
    files: Footprint = Footprint()
    recap: Recap = Recap()
    text: list[Passage] = []
    """All that was said, which is kept only for a review."""


class Tracer:
    """The maker of one session's trace. It is given each event, with what the engine has made of it."""

    def __init__(self, session: Session, with_text: bool = False) -> None:
        self._session = session
        self._with_text = with_text
        self._trace = Trace()
        self._habits = Habits()
        self._footprint = FootprintTracker(self._trace.files)
        self._recapper = Recapper(session, self._trace.files)
        self._characters: Counter[str] = Counter()
        self._calls = 0
        self._last: Step | None = None

    def on_event(self, event: events.Event, update: Update) -> None:
        for item in update.items:
            if isinstance(item, Step):
                self._on_step(item)
            elif isinstance(item, Text):
                self._characters[item.role] += item.size
        self._recapper.on_event(event, update)
        # A trace keeps every prompt and every rule, also those that the engine passes over as repeats.
        match event:
            case events.Message(role="user") | events.Interruption():
                self._trace.prompts.append(self._calls)
                self._characters.clear()
            case events.End() if event.origin != "monitor":
                self._trace.end = event.reason and excerpt(event.reason, 60)
        if self._with_text:
            self._trace.text += _passages_of_event(event, self._session.steps)
        if self._session.steps > self._calls:
            self._habits.on_call(self._characters["agent"], self._characters["reasoning"])
            self._calls = self._session.steps
            self._characters.clear()

    def finish(self) -> Trace:
        """The session is of no further use after this."""
        unanswered = self._session.unanswered_steps()
        self._trace.recap = self._recapper.finish(unanswered)
        for step in unanswered:
            self._add_line(step, added_tokens=0)
            if self._with_text:
                self._trace.text.append(Passage(step.number, "call", step.subject))
        in_order = sorted(self._trace.text, key=lambda passage: (passage.step, passage.part not in ("call", "result")))
        self._trace.text = list(dict.fromkeys(in_order))  # several origins may tell one message
        self._trace.habits = self._habits.counts(self._last)
        return self._trace

    def _on_step(self, step: Step) -> None:
        self._habits.on_step(step)
        self._add_line(step, step.result_tokens)
        self._footprint.on_step(step)
        if self._with_text:
            self._trace.text += _passages_of_exchange(step.exchange)

    def _add_line(self, step: Step, added_tokens: int) -> None:
        self._last = step.without_text
        self._trace.atoms += step.atoms
        tokens_before, usd_before = step.spent_before
        line = StepLine(
            number=step.number,
            batch=step.batch,
            time=step.time,
            call=step.summary,
            result=step.result.headline,
            progress=step.progress > Progress.NOTHING,
            tokens_before=tokens_before,
            usd_before=usd_before,
            added_tokens=added_tokens,
        )
        self._trace.lines.append(line)


def _passages_of_exchange(exchange: Exchange) -> Iterator[Passage]:
    call = exchange.call
    arguments = exchange.action.subject if exchange.action.in_shell else json.dumps(call.args, ensure_ascii=False)
    yield Passage(exchange.number, "call", f"{call.tool} {arguments}")
    if result := exchange.result:
        ending = f"(exit code {result.exit_code})" if result.exit_code else f"({result.status or 'ok'})"
        yield Passage(exchange.number, "result", f"{exchange.output} {ending}".removesuffix("(ok)").strip())


def _passages_of_event(event: events.Event, steps: int) -> Iterator[Passage]:
    match event:
        case events.Message(role="user" | "agent" as role) if event.text.strip():
            yield Passage(steps, role, event.text)
        case events.Rule():
            yield Passage(steps, "rule", event.text)


def trace_of(history: Iterable[events.Event], with_text: bool = False) -> Trace:
    """From the events of one session."""
    session = Session("")
    tracer = Tracer(session, with_text)
    for event in with_hindsight(history):
        tracer.on_event(event, session.apply(event))
    return tracer.finish()
