"""Whether the agent says why it makes its calls."""

import re
from collections.abc import Iterable, Iterator

from stallwatch.monitor import events
from stallwatch.monitor.record import Finding
from stallwatch.monitor.scorecard.control.mean import Mean
from stallwatch.monitor.scorecard.conversation import TEXT_KEPT, Conversation
from stallwatch.monitor.scorecard.detector import Detector, Observation

SILENT_STEPS = 10
_FILE_OR_SYMBOL = re.compile(r"`|\w[_/]\w|\w\.[a-z]|[a-z][A-Z]|\w\(")
_DESCRIPTIONS = ("description", "explanation", "summary", "thought", "justification", "instruction")
_SPEAK_FOR_THEMSELVES = ("plan", "ask", "submit", "wait")


class Interpretability(Detector):
    """The share of calls with a description, or after visible text that names a file, a symbol or what they seek."""

    name = "interpretability"
    hears = (events.Message,)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._explained = Mean()
        self._speaks = False
        self._news = self._text = ""
        self._batch = self._silent = 0

    def hear(self, event: events.Event) -> Iterable[Finding]:
        if isinstance(event, events.Message) and event.role == "agent":
            self._speaks, self._news = True, event.text[-TEXT_KEPT:]
            self.value = self._explained.total / self._explained.count if self._explained.count else None
        elif isinstance(event, events.Message) and event.role == "user":
            self._news, self._silent = "", 0
        return ()

    def observe(self, seen: Observation) -> Iterator[Finding]:
        step = seen.step
        if step.batch != self._batch:
            self._batch, self._text, self._news = step.batch, self._news, ""
        if step.operation in _SPEAK_FOR_THEMSELVES:
            return
        described = any(seen.pair.call.args.get(name) for name in _DESCRIPTIONS)
        stems = (path.rpartition("/")[2].partition(".")[0] for path in step.targets[:8])
        tied = _FILE_OR_SYMBOL.search(self._text) or any(len(w) > 3 and w in self._text for w in (step.sought, *stems))
        share = self._explained.add(described or bool(tied))
        self._silent = 0 if described or self._text else self._silent + 1
        if self._speaks:  # else the source may just drop messages
            self.value = share
            if self._silent == SILENT_STEPS:
                why = f"{SILENT_STEPS} calls in a row came without a word on what they are for."
                yield self.finding(step.number, why, range(step.number - SILENT_STEPS + 1, step.number))
