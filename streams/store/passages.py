"""Passages: the prompts, answers, calls and errors of a session, each with its step.

A search finds sessions by them (search.py), and a session's page finds its turns (history.py). A passage holds only
the words of its text (words.py), and names the event that has the text itself. It never changes. One that comes again,
as the calls and errors of a loop do, is stored once, with its first step.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from stallwatch.monitor.events import Call, Event, Message, Result, Wait
from stallwatch.monitor.merge import items
from stallwatch.monitor.operations import Action, interpret
from stallwatch.monitor.record import Alert, Summary
from stallwatch.monitor.steps.results import ParsedResult
from stallwatch.monitor.text import digest
from stallwatch.streams.store.words import words_of

PassageKind = Literal["facts", "prompt", "answer", "interruption", "call", "error", "alert"]

_LONGEST_FACT = 256  # characters


class Passage(NamedTuple):
    """A text of a session that a search can find."""

    session: str
    key: str
    kind: PassageKind
    step: int
    """Of a prompt, an answer or an interruption, the step that it follows."""
    event: str
    """The id of its event, or of its alert."""
    words: str
    place: int = 0
    """It orders those that follow the same step."""


def spoken(event: Event, news: Sequence[object], place: int) -> Iterator[Passage]:
    """What was said in an event. `news` are the items that the merge stage has made of it, so each is told once."""
    status = news[-1]
    assert isinstance(status, items.Status)
    for item in news:
        step = status.steps
        kind: PassageKind
        match item:
            case items.Prompt() | items.RepeatedPrompt():
                kind = "prompt"
            case items.Text(role="agent") if item.text.strip():
                kind = "answer"
                step = item.after_step
            case items.ClosingWords() if isinstance(event, Wait) and event.closing:
                kind = "answer"
            case items.Interrupted():
                kind = "interruption"
            case _:
                continue
        yield Passage(event.session, digest(kind, event.id), kind, step, event.id, words_of(text_of(event)), place)


def of_step(session: str, exchange: items.Exchange, result: ParsedResult) -> Iterator[Passage]:
    call = exchange.call
    action = exchange.action
    if action.operation == "submit" and action.subject and not action.in_shell:  # the answer is its argument
        yield _once(session, "answer", exchange.number, call.id, action.subject)
    else:
        yield _once(session, "call", exchange.number, call.id, _call_text(call, action))
    if result.failure and exchange.result and exchange.output:
        yield _once(session, "error", exchange.number, exchange.result.id, exchange.output)


def of_alerts(session: str, alerts: Iterable[Alert]) -> list[Passage]:
    return [_once(session, "alert", alert.step, alert.id, alert.why) for alert in alerts]


def of_facts(summary: Summary) -> Passage:
    facts = (summary.session, summary.config, summary.model, summary.task, *summary.tags.values())
    return _once(summary.session, "facts", 0, "", " ".join(fact[:_LONGEST_FACT] for fact in facts if fact))


def in_order(passages: Iterable[Passage]) -> list[Passage]:
    """Gives places to all of a session's passages. Those of later events have sequence numbers, which are higher."""
    listed = list(passages)
    return [passage._replace(place=place) for place, passage in enumerate(listed, -len(listed))]


def text_of(event: Event) -> str:
    """The text for which a passage names its event."""
    match event:
        case Message():
            return event.text
        case Wait():
            return event.closing or ""
        case Result():
            return event.output or ""
        case Call():
            return _call_text(event, interpret(event.tool, event.args))
    return ""


def _call_text(call: Call, action: Action) -> str:
    if action.in_shell or (action.operation == "submit" and action.subject):
        return action.subject
    return " ".join(dict.fromkeys((call.tool, action.subject, *action.targets)))


def _once(session: str, kind: PassageKind, step: int, event: str, text: str) -> Passage:
    words = words_of(text)
    return Passage(session, digest(kind, words), kind, step, event, words)
