"""Finds the replies that do no work: the model was asked once more, and made no call.

Every turn ends with such a reply, so one or two mean nothing. They are evidence when they follow each other with no
work in between, whatever their words: a goal is continued, a stop hook refuses, teammates thank each other, the reply
is empty, or the request fails.

Logs differ in what they show of a reply: its text, its tokens, the end of its turn, or only the next prompt. A reply is
counted once, at the first of these that shows it to be over.
"""

import re
from typing import NamedTuple

from stallwatch.monitor.merge.spend import Spent
from stallwatch.monitor.steps import Step, words
from stallwatch.monitor.text import digest, excerpt, without_noise

TEXT_READ = 3000  # characters of a message
QUOTED = 90
# New words from which an exchange is worth its tokens, though it has no call.
NEW_QUESTION = 3
NEW_EXCHANGE = 15  # in a new question with its answer
NEW_WRITING = 60  # in a reply alone

_WORD = re.compile(r"[^\W\d_]{4,30}|[\u3040-\u9fff]{2}")
_ERROR = re.compile(r"(?i)\berror\b|\bexceeded\b|\bfailed\b|\b[45]\d\d\b")


class IdleReply(NamedTuple):
    """A reply that has made no call, or none that does work."""

    quote: str
    """What the agent said, or what it was told instead of a reply. Empty if there was neither."""
    is_error: bool
    words: str
    """Equal for replies in the same words."""
    has_changed: bool
    """A call or a prompt in new words came before it."""
    has_substance: bool
    """It says enough that is new to be the work itself."""
    spent_before: Spent
    spent_after: Spent


class Replies:
    """Follows what has happened since the last call. Each method returns the reply that it shows to be over."""

    def __init__(self) -> None:
        self._known: set[int] = set()
        """The words of the last messages."""
        self._spent_before: Spent = (None, None)
        self._begin()

    def _begin(self) -> None:
        self._said: str | None = None
        self._error = ""
        self._has_thought = False
        self._has_request = False
        self._has_call = False
        self._has_talked = False
        self._was_prompted = False
        self._new_in_prompt = 0
        self._new_in_reply = 0

    @property
    def _has_reply(self) -> bool:
        return self._said is not None or self._has_thought or bool(self._error)

    def on_person(self, text: str) -> None:
        self._begin()
        self._learn(text)
        self._was_prompted = True

    def on_call(self) -> None:
        self._said = None
        self._error = ""
        self._has_thought = False
        self._has_request = False
        self._has_call = True

    def on_step(self, step: Step, spent: Spent) -> IdleReply | None:
        """Agents may also talk in calls alone: one sends a message, and the next waits for the answer."""
        if not step.talks:
            self._new_in_prompt = 0
            self._new_in_reply = 0
            self._has_talked = False
            return None
        if not step.listens:
            self._has_talked = True
            self._new_in_reply += self._learn(step.argument_text)
            return None
        reply = self._end(spent) if self._has_talked and not step.result.timed_out else None
        self._new_in_prompt += self._learn(step.output)
        return reply

    def after_step(self, spent: Spent) -> None:
        """`spent` has the request of the last step."""
        self._spent_before = spent

    def on_prompt(self, text: str, spent: Spent) -> IdleReply | None:
        """A machine begins a turn."""
        has_answered = self._has_reply or self._has_request or self._has_call
        reply = self._end(spent) if has_answered else None
        self._was_prompted = True
        self._new_in_prompt += self._learn(text)
        return reply

    def on_harness_text(self, text: str, spent: Spent) -> IdleReply | None:
        """Feedback on a reply, an error in place of one, or a mere reminder between two calls."""
        is_error = not self._has_call and self._said is None and bool(_ERROR.search(text[:200]))
        if is_error and not self._error and (self._was_prompted or self._has_request or self._has_thought):
            self._error = text
            return self._end(spent)
        reply = self._end(spent) if self._has_reply else None
        self._new_in_prompt += self._learn(text)
        self._was_prompted = not is_error
        return reply

    def on_thought(self) -> None:
        self._has_thought = True

    def on_agent_text(self, text: str, spent: Spent, tells_requests: bool) -> IdleReply | None:
        """One reply may have several texts, which only its request can show."""
        is_next_reply = self._said is not None and (text[:TEXT_READ] == self._said or not tells_requests)
        reply = self._end(spent) if is_next_reply else None
        self._said = text[:TEXT_READ]
        self._new_in_reply += self._learn(text)
        return reply

    def on_request(self, spent_before: Spent) -> IdleReply | None:
        reply = self._end(spent_before) if self._has_request else None
        self._has_request = True
        return reply

    def on_turn_end(self, spent: Spent, is_told_once: bool) -> IdleReply | None:
        """Unless it `is_told_once`, another origin may yet tell of the same reply."""
        if not is_told_once:
            self._has_thought = self._has_thought or self._was_prompted or self._has_call
            return None
        if self._has_reply or self._has_request or self._has_call or self._was_prompted:
            return self._end(spent)
        return None

    def _end(self, spent: Spent) -> IdleReply:
        text = self._error or self._said or ""
        is_answer = self._new_in_prompt >= NEW_QUESTION and self._new_in_prompt + self._new_in_reply >= NEW_EXCHANGE
        reply = IdleReply(
            quote=excerpt(text, QUOTED),
            is_error=bool(self._error),
            words=digest(without_noise(text[:TEXT_READ])),
            has_changed=self._has_call or self._new_in_prompt > 0,
            has_substance=not self._error and (is_answer or self._new_in_reply >= NEW_WRITING),
            spent_before=self._spent_before,
            spent_after=spent,
        )
        self._spent_before = spent
        self._begin()
        return reply

    def _learn(self, text: str) -> int:
        """Returns how many of the text's words are new."""
        found = words.plain(" ".join(_WORD.findall(text[:TEXT_READ])))
        new = len(found - self._known)
        self._known = words.joined(self._known, found)
        return new
