"""What all detectors need to know of a session besides its steps."""

import json
from collections.abc import Mapping

from stallwatch.monitor import events
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.scorecard import words
from stallwatch.monitor.watching import Watching

CHARACTERS = 4  # to a token, roughly
TEXT_KEPT = 4000
MAX_TOOLS = 256
DROP = 0.6  # a context that shrinks to this share was compacted, whether or not the log says so
SMALLEST_DROP = 8000  # tokens


def tokens_of(characters: int) -> int:
    return characters // CHARACTERS


class Conversation:
    def __init__(self, watching: Watching, tags: Mapping[str, str]) -> None:
        self.watching = watching
        self.tags = tags
        self.facts = events.Facts(v=1, id="facts", session="unnamed", type="session")
        """The latest value of each."""
        self.step = 0
        """The last that the detectors have seen."""
        self.turn = 0
        """Counts a person's prompts."""
        self.prompt = ""
        """The last one's start and end."""
        self.closing = ""
        """What the agent has said since its last call."""
        self.last_words = ""
        """Its last message, wherever that stood."""
        self.said: set[int] = set()
        """The rare words of its messages and reasoning since the last step."""
        self.vocabulary: set[int] = set()
        """Those of its earlier ones, and of its calls."""
        self.context: int | None = None
        """The tokens of the last request."""
        self.compactions = 0
        self.compacted_after = -1
        """The step before the last compaction."""
        self.tools: Recent[str, int] = Recent(MAX_TOOLS)
        """Those on offer, with the tokens of their definitions."""
        self._model: str | None = None
        self._list_window: int | None = None
        self._largest = 0
        self._expects_drop = False

    @property
    def window(self) -> int | None:
        """A request that was served shows the window to be at least that large."""
        told = self.facts.context_window or self.watching.context_window or self._list_window
        return max(told, self._largest) if told else None

    @property
    def integrity(self) -> str:
        """A tag can make one session an evaluation. It cannot switch the checks off, since an agent could send it."""
        return "evaluation" if self.tags.get("integrity") == "evaluation" else self.watching.integrity

    def hear(self, event: events.Event, behind: bool) -> None:
        match event:
            case events.Facts():
                told = {
                    name: value for name in events.Facts.model_fields if (value := getattr(event, name)) is not None
                }
                self.facts = self.facts.model_copy(update=told)
            case events.Message(role="user"):
                half, text = TEXT_KEPT // 2, event.text
                self.prompt = text if len(text) <= TEXT_KEPT else f"{text[:half]}\n{text[-half:]}"
                self.turn += 1
            case events.Message(role="agent" | "reasoning"):
                self.said = words.joined(self.said, words.rare(event.text))
                if event.role == "agent" and not behind:
                    self.closing = self.last_words = event.text[:TEXT_KEPT]
            case events.Call() | events.Interruption() if not behind:
                self.closing = ""
            case events.Usage(context=int(context)) if context:
                self._measure(event, context)
            case events.Compaction(cleared=None) if self._expects_drop or not behind or not self.compactions:
                self._compact()
                self._expects_drop, self.context = True, event.tokens_after or self.context
            case events.ToolDefinition():
                size = len(event.description or "") + len(json.dumps(event.parameters or ""))
                self.tools.swap(event.name, max(tokens_of(size), self.tools.get(event.name, 0)))

    def passed(self, named: set[int]) -> None:
        """The detectors have seen a step whose call has these words."""
        self.vocabulary, self.said = words.joined(self.vocabulary, self.said | named), set()

    def _measure(self, usage: events.Usage, context: int) -> None:
        before = self.context or 0
        shrank = context < min(DROP * before, before - SMALLEST_DROP)
        if shrank and usage.model != self._model:
            return  # an aside with a cheaper model, such as for a title
        if shrank and not self._expects_drop:
            self._compact()
        self._expects_drop &= context == before
        self.context, self._model, self._largest = context, usage.model, max(self._largest, context)
        self._list_window = usage.list_window

    def _compact(self) -> None:
        if self.compacted_after != self.step:
            self.compactions += 1
            self.compacted_after = self.step
