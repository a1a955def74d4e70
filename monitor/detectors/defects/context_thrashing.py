"""The agent loads files, a compaction evicts them, and it loads them again."""

import math
from collections.abc import Iterator, KeysView
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.results import only_looks

MAX_LOADS = 128
TARGETS_KEPT = 8


@dataclass(frozen=True)
class ContextThrashingParameters:
    """Which reloads count, and for how much."""

    window: int = 30
    """Steps after a compaction in which loading something again counts as a reload."""
    close_compactions: int = 20
    """Reloads have their full weight if the last two compactions were at most this many steps apart."""
    least_weight: float = 0.25
    """Their weight after the first compaction, or after one that came long after the last. Some reloads are
    then what a compaction costs."""
    many_reloads: int = 3
    """Fewer than this count for less."""
    edit_within: int = 8
    """Steps within which an edit of the same file exempts a reload."""
    notable: float = 0.3
    """The evidence from which a reload is a finding."""


@dataclass(slots=True)
class _Load:
    """A step that put something into the context by looking at it."""

    step: int
    summary: str
    tokens: int
    compactions: int
    """How many had come before it."""
    targets: tuple[str, ...]
    first_line: float = 0
    last_line: float = 0
    reloads: int = 0
    """How often the same has been loaded again, this time included."""

    def overlaps(self, other: "_Load") -> bool:
        return self.first_line <= other.last_line and other.first_line <= self.last_line


class _Reload(NamedTuple):
    earlier: _Load
    load: _Load


@dataclass(slots=True)
class _SinceCompaction:
    """The tally since the last compaction."""

    compactions: int = 0
    first_step: int = 0
    weight: float = 0.0
    tokens_loaded: int = 0
    tokens_reloaded: int = 0
    reloads: int = 0


class ContextThrashing(DefectDetector):
    """Watches for an agent that loads again what a compaction has just dropped.

    The evidence is the share of the tokens loaded since the compaction that were held before it and have not changed.
    It counts for less while the reloads are few, or the compactions far apart.
    """

    name = "context_thrashing"
    description = "After a compaction it reads again what it had just dropped."
    remedy = "Split the task into smaller sessions, or tell the agent what a summary must keep."
    dimension = "context"
    warning_evidence = 0.3
    advice = "You are reading again what compaction dropped. Note what you need, and read less at once."
    parameters: ClassVar = ContextThrashingParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._loads: Recent[str, _Load] = Recent(MAX_LOADS)
        self._pending: list[_Reload] = []
        """A first reload waits here for the edit that would exempt it."""
        self._tally = _SinceCompaction()

    def on_step(self, step: Step) -> Iterator[Finding]:
        if self.conversation.compactions != self._tally.compactions:
            yield from self._count_pending(step.number + self.parameters.edit_within)  # all of them
            self._begin_tally(step.number)
        if self.value is None and (self.conversation.context or self.conversation.compactions):
            self.value = 0.0
        if step.effects:
            yield from self._on_edit(step.effects.keys())
        elif only_looks(step.action) and step.result.digest and not (step.result.failure or step.result.empty):
            self._on_load(step)
        yield from self._count_pending(step.number)

    def _begin_tally(self, step: int) -> None:
        weight = self.parameters.least_weight
        if self._tally.compactions:
            gap = step - self._tally.first_step
            weight = max(weight, min(1, self.parameters.close_compactions / gap))
        self._tally = _SinceCompaction(self.conversation.compactions, step, weight)

    def _on_load(self, step: Step) -> None:
        tally = self._tally
        key, load = _load_of(step, tally.compactions)
        earlier = self._loads.swap(key, load)
        is_in_window = step.number - tally.first_step < self.parameters.window
        if is_in_window:
            tally.tokens_loaded += load.tokens
        if earlier is None:
            return
        load.reloads = earlier.reloads
        if is_in_window and earlier.compactions < tally.compactions and load.overlaps(earlier):
            load.reloads += 1
            load.tokens = min(load.tokens, earlier.tokens)
            self._pending.append(_Reload(earlier, load))

    def _on_edit(self, paths: KeysView[str]) -> Iterator[Finding]:
        for path in paths:
            self._loads.pop(path, None)
        for reload in list(self._pending):
            if not paths.isdisjoint(reload.load.targets):
                self._pending.remove(reload)
                yield self._finding_of(reload, exempt="a re-read before an edit")

    def _count_pending(self, step: int) -> Iterator[Finding]:
        """Counts the reloads that no edit after `step` could exempt."""
        tally = self._tally
        for reload in list(self._pending):
            is_first = reload.load.reloads == 1
            if is_first and step - reload.load.step < self.parameters.edit_within:
                continue
            self._pending.remove(reload)
            tally.tokens_reloaded += reload.load.tokens
            tally.reloads += 1
            share = tally.tokens_reloaded / max(tally.tokens_loaded, 1)
            self.value = share * tally.weight * min(1, tally.reloads / self.parameters.many_reloads)
            if self.value >= self.parameters.notable:
                yield self._finding_of(reload, exempt=None)

    def _finding_of(self, reload: _Reload, exempt: str | None) -> Finding:
        earlier, load = reload
        why = f"`{load.summary}` loaded again what step {earlier.step} had shown before a compaction"
        if load.reloads > 1:
            why += f", as it had after {load.reloads - 1} earlier"
        return self.finding(load.step, f"{why}.", [earlier.step], exempt)


def _load_of(step: Step, compactions: int) -> tuple[str, _Load]:
    """With the key to know it by: the path for lines of a file, and the call and its result for anything else."""
    load = _Load(step.number, step.summary, step.result_tokens, compactions, step.targets[:TARGETS_KEPT])
    reads = step.action.reads
    if step.operation == "read" and len(reads) == 1 and reads[0].first:
        load.first_line = reads[0].first
        load.last_line = reads[0].last or math.inf
        return reads[0].path, load
    return f"{step.call_digest} {step.result.digest}", load
