"""Divides a session into turns: what was asked, the steps that followed, and what was answered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stallwatch.monitor.events import Event, Message, Wait
from stallwatch.monitor.merge.request import is_slash_command, request_in
from stallwatch.streams.store.history import Remark
from stallwatch.streams.store.passages import text_of

MOST_ANSWERS = 6  # the last messages of a turn


@dataclass
class Turn:
    """One prompt and all that followed it, without the texts."""

    number: int
    """It is 0 for what came before the first prompt."""
    prompt: Remark | None
    steps: range
    said: list[Remark] = field(default_factory=list)
    """All the agent's messages."""
    was_interrupted: bool = False

    @property
    def answers(self) -> list[Remark]:
        """What the agent said after its last call."""
        return [remark for remark in self.said if remark.step >= self.steps.stop - 1][-MOST_ANSWERS:]

    @property
    def events(self) -> list[str]:
        """Those that have the texts to show."""
        return [remark.event for remark in (self.prompt, *(self.answers or self.said[-1:])) if remark]


class TurnText(NamedTuple):
    """What a page shows of a turn's words."""

    prompt: str | None
    is_by_a_machine: bool
    time: float | None
    answer: str
    last_words: str
    """Of a turn without an answer: the agent's last message."""


def turns_of(remarks: Sequence[Remark], steps: int) -> list[Turn]:
    """
    >>> said = [Remark("prompt", 0, "p"), Remark("answer", 1, "aside"), Remark("answer", 2, "done")]
    >>> [(turn.steps, turn.events) for turn in turns_of([*said, Remark("prompt", 2, "q")], steps=3)]
    [(range(1, 3), ['p', 'done']), (range(3, 4), ['q'])]
    """
    turns = [Turn(0, None, range(1, steps + 1))]
    for remark in remarks:
        turn = turns[-1]
        if remark.kind == "prompt":
            first = min(remark.step, steps) + 1
            turn.steps = range(turn.steps.start, first)
            turns.append(Turn(len(turns), remark, range(first, steps + 1)))
        elif remark.kind == "answer":
            turn.said.append(remark)
        else:
            turn.was_interrupted = True
    return [turn for turn in turns if turn.prompt or turn.steps or turn.said]


def texts_of(turns: Sequence[Turn], events: Mapping[str, Event]) -> dict[int, TurnText]:
    """By the turn's number. A hook and the log may both tell an answer, and the log may be a prompt late."""
    texts = {}
    told_by_hook: set[str] = set()
    for turn in turns:
        said = [events[remark.event] for remark in turn.answers]
        new = [event for event in said if isinstance(event, Wait) or text_of(event).strip() not in told_by_hook]
        told_by_hook = {text_of(event).strip() for event in said if isinstance(event, Wait)}
        answer = _joined([text_of(event).strip() for event in new])
        last_words = text_of(events[turn.said[-1].event]) if turn.said and not said else ""
        prompt = events[turn.prompt.event] if turn.prompt else None
        if isinstance(prompt, Message):
            time = prompt.happened if prompt.time else None
            texts[turn.number] = TurnText(_as_typed(prompt.text), prompt.author == "machine", time, answer, last_words)
        else:
            texts[turn.number] = TurnText(None, False, None, answer, last_words)
    return texts


def _as_typed(prompt: str) -> str:
    return (request_in(prompt) or prompt) if is_slash_command(prompt) else prompt.strip()


def _joined(messages: list[str]) -> str:
    distinct = dict.fromkeys(messages)
    return "\n\n".join(text for text in distinct if not any(text in other and text != other for other in distinct))
