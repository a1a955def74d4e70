"""The agent loads files, a compaction evicts them, and it loads them again."""

from collections import deque
from collections.abc import Iterator, KeysView
from typing import NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.defects import WINDOW
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.results import only_looks

REMEMBERED = 128
CLOSE = 20  # steps between two compactions
FAR_WEIGHT = 0.5  # after the first compaction, or one long after the last
MANY = 3  # reloads; fewer count for less
NOTABLE = 0.25
EDIT_WITHIN = 3  # steps
_EDITING = "a re-read before an edit"


class _Load(NamedTuple):
    step: int
    summary: str
    tokens: int
    compactions: int
    targets: tuple[str, ...]
    first: float
    last: float
    times: int
    """How often it has been loaded again."""


class ContextThrashing(DefectDetector):
    """The share of the tokens read since a compaction that were held before it, and have not changed."""

    name = "context_thrashing"
    description = "After a compaction it reads again what it had just dropped."
    dimension = "context"
    warning_evidence = 0.3
    advice = "You are reading again what compaction dropped. Note what you need, and read less at once."

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._loads: Recent[str, _Load] = Recent(REMEMBERED)
        self._pending: deque[tuple[_Load, _Load]] = deque()
        self._compactions = 0
        self._compacted_after = 0
        self._weight = 0.0
        self._read = self._again = self._reloads = 0

    def on_step(self, step: Step) -> Iterator[Finding]:
        conversation = self.conversation
        if conversation.compactions != self._compactions:
            yield from self._settle(step.number + EDIT_WITHIN)
            gap = step.number - self._compacted_after
            self._weight = max(FAR_WEIGHT, min(1, CLOSE / gap)) if self._compactions else FAR_WEIGHT
            self._compactions, self._compacted_after = conversation.compactions, step.number
            self._read = self._again = self._reloads = 0
        if self.value is None and (conversation.context or conversation.compactions):
            self.value = 0.0
        if step.effects:
            yield from self._edited(step.effects.keys())
        elif only_looks(step.action) and step.result.digest and not (step.result.failure or step.result.empty):
            self._load(step)
        yield from self._settle(step.number)

    def _load(self, step: Step) -> None:
        read = step.action.reads[0] if len(step.action.reads) == 1 else None
        # A file's lines are known by their range, and anything else by being the same call with the same result.
        ranged = read if read and read.first and step.operation == "read" else None
        key = ranged.path if ranged else f"{step.call_digest} {step.result.digest}"
        first, last = (ranged.first or 0, ranged.last or float("inf")) if ranged else (0, 0)
        load = _Load(step.number, step.summary, step.result_tokens, self._compactions, step.targets[:8], first, last, 0)
        held = self._loads.get(key)
        is_recent = step.number - self._compacted_after < WINDOW
        self._read += load.tokens * is_recent
        if held and held.compactions < self._compactions and is_recent and held.first <= last and first <= held.last:
            load = load._replace(times=held.times + 1, tokens=min(load.tokens, held.tokens))
            self._pending.append((held, load))
        elif held:
            load = load._replace(times=held.times)
        self._loads.swap(key, load)

    def _edited(self, paths: KeysView[str]) -> Iterator[Finding]:
        for path in paths:
            self._loads.pop(path, None)
        for held, load in list(self._pending):
            if not paths.isdisjoint(load.targets):
                self._pending.remove((held, load))
                yield self._found(held, load, _EDITING)

    def _settle(self, number: int) -> Iterator[Finding]:
        """A first reload waits for the edit that would excuse it."""
        for held, load in list(self._pending):
            if load.times > 1 or number - load.step >= EDIT_WITHIN:
                self._pending.remove((held, load))
                self._again, self._reloads = self._again + load.tokens, self._reloads + 1
                self.value = self._again / max(self._read, 1) * self._weight * min(1, self._reloads / MANY)
                if self.value >= NOTABLE or load.times > 1:
                    yield self._found(held, load, None)

    def _found(self, held: _Load, load: _Load, exempt: str | None) -> Finding:
        why = f"`{load.summary}` loaded again what step {held.step} had shown before a compaction"
        why += f", as it had after {load.times - 1} earlier." if load.times > 1 else "."
        return self.finding(load.step, why, [held.step], exempt)
