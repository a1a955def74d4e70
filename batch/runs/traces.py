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
from stallwatch.monitor.merge.items import Exchange, Interrupted, Item, Prompt, Text
from stallwatch.monitor.merge.request import request_in
from stallwatch.monitor.session import Session, Update
from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.atoms import Atom
from stallwatch.monitor.text import excerpt

TraceVersion = Literal[6]
"""Raise it when what a trace holds changes: stored traces are then made anew."""

QUOTED = 160  # characters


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


class Word(NamedTuple):
    """Something that was said to the agent after it had begun, with the number of the last step before it."""

    step: int
    kind: Literal["person", "prompt", "interruption", "signal"]
    """The author of a `prompt` is not known. A machine's is left out."""
    text: str = ""


class Passage(NamedTuple):
    """A text of the conversation. A message has the number of the last step before it."""

    step: int
    part: Literal["rule", "user", "agent", "call", "result"]
    text: str


class Trace(BaseModel):
    """The outline of a session's steps, with its habits and the files that it touched."""

    v: TraceVersion = 6
    atoms: list[Atom] = []
    habits: dict[str, int] = {}
    lines: list[StepLine] = []
    words: list[Word] = []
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
        self._has_prompt = False
        self._last: Step | None = None

    def on_event(self, event: events.Event, update: Update) -> None:
        for item in update.items:
            if isinstance(item, Step):
                self._on_step(item)
            else:
                self._on_item(item)
        self._recapper.on_event(event, update)
        # A trace keeps every prompt and every rule, also those that the engine passes over as repeats.
        match event:
            case events.Message(role="user") | events.Interruption():
                self._characters.clear()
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

    def _on_item(self, item: Item) -> None:
        words = self._trace.words
        step = self._session.steps
        match item:
            case Text():
                self._characters[item.role] += item.size
                if item.role == "harness" and item.text.startswith(events.MARK):
                    words.append(Word(step, "signal", excerpt(item.text.removeprefix(events.MARK), QUOTED)))
            case Prompt():
                if item.author != "machine" and (step or self._has_prompt):
                    kind: Literal["person", "prompt"] = "person" if item.author == "person" else "prompt"
                    words.append(Word(step, kind, excerpt(request_in(item.text) or item.text, QUOTED)))
                self._has_prompt = True
            case Interrupted():
                words.append(Word(step, "interruption"))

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
