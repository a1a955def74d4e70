"""Who begins a turn, and with which words the agent ends it."""

from dataclasses import dataclass

from stallwatch.monitor.events import Message, in_utc
from stallwatch.monitor.merge.info import SessionInfo
from stallwatch.monitor.merge.items import Author, AuthorFound, ClosingWords
from stallwatch.monitor.text import digest

SCRIPTED_FROM = 3  # equal prompts in a row
LOGGED_BEFORE = 10  # seconds by which one origin may date a prompt earlier than another
CLOSING_KEPT = 4000  # characters


def author_of(prompt: Message, session: SessionInfo) -> Author:
    """The source's word counts. Without it, no person is taken to write to a headless agent or to a sub-agent."""
    if prompt.author:
        return prompt.author
    if session.facts.headless or session.parent:
        return "machine"
    return "unclear"


@dataclass(slots=True)
class _LastPrompt:
    """What is needed to know a prompt again when a further origin tells of it."""

    digest: str
    time: float
    author: Author | None
    """As an origin has stated it."""
    origins: tuple[str, ...]

    def is_told_again_by(self, message: Message) -> bool:
        """Telemetry may withhold the words. An old log may have the same ones."""
        has_its_words = not message.text or digest(message.text.strip()) == self.digest
        return has_its_words and message.origin not in self.origins and _time_of(message) > self.time - LOGGED_BEFORE


class Turns:
    """Follows the prompts of a session, and what the agent has said since its last call."""

    def __init__(self) -> None:
        self._last: _LastPrompt | None = None
        self._times_in_a_row = 0
        self._closing = ""

    def on_copy(self, prompt: Message) -> list[AuthorFound] | None:
        """What it adds, if it is the last prompt as a further origin tells it. Otherwise None."""
        last = self._last
        if last is None or not last.is_told_again_by(prompt):
            return None
        last.origins += (prompt.origin,)
        if last.author or prompt.author is None or self._times_in_a_row >= SCRIPTED_FROM:
            return []
        last.author = prompt.author
        return [AuthorFound(prompt.author)]

    def is_scripted(self, prompt: Message) -> bool:
        """Counts the prompt, and says whether it has now come too often in a row to be a person's."""
        key = digest(prompt.text.strip())
        if self._last is None or key != self._last.digest:
            self._times_in_a_row = 0
        self._last = _LastPrompt(key, _time_of(prompt), prompt.author, (prompt.origin,))
        self._times_in_a_row += 1
        return bool(prompt.text) and self._times_in_a_row >= SCRIPTED_FROM

    def on_agent_text(self, text: str) -> None:
        self._closing = text[:CLOSING_KEPT]

    def on_call(self) -> None:
        self._closing = ""

    def on_interruption(self) -> None:
        self._closing = ""
        self._times_in_a_row = 0

    def close(self, stated: str | None = None) -> list[ClosingWords]:
        """Ends the turn, and gives the closing words if there are any. `stated` are those that the harness names."""
        closing = stated or self._closing
        self._closing = ""
        return [ClosingWords(closing[:CLOSING_KEPT])] if closing else []


def _time_of(prompt: Message) -> float:
    """By the agent's own clock, which all its origins share."""
    return in_utc(prompt.time).timestamp() if prompt.time else prompt.happened
