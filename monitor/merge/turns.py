"""Who begins a turn, and with which words the agent ends it."""

from stallwatch.monitor.events import Message
from stallwatch.monitor.merge.info import SessionInfo
from stallwatch.monitor.merge.items import Author, ClosingWords
from stallwatch.monitor.text import digest

SCRIPTED_FROM = 3  # equal prompts in a row
CLOSING_KEPT = 4000  # characters


def author_of(prompt: Message, session: SessionInfo) -> Author:
    """The source's word counts. Without it, no person is taken to write to a headless agent or to a sub-agent."""
    if prompt.author:
        return prompt.author
    if session.facts.headless or session.parent:
        return "machine"
    return "unclear"


class Turns:
    """Follows the prompts of a session, and what the agent has said since its last call."""

    def __init__(self) -> None:
        self._last_prompt = ""
        self._times_in_a_row = 0
        self._closing = ""

    def is_scripted(self, prompt: str) -> bool:
        """Counts the prompt, and says whether it has now come too often in a row to be a person's."""
        key = digest(prompt)
        if key != self._last_prompt:
            self._last_prompt = key
            self._times_in_a_row = 0
        self._times_in_a_row += 1
        return bool(prompt) and self._times_in_a_row >= SCRIPTED_FROM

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
