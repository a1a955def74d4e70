"""A large result that nothing needs any more still fills the context."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.defects.result_words import ResultWords
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.operations import Read
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step

SEGMENTS = 32
SMALLEST = 1000  # tokens
SMALL_CONTEXT = 12_000  # below this, a large share crowds out nothing
FULL_AGE = 10  # steps since it was last needed
FRESH = 7  # below this age its turn may yet come
ONCE_USED = 0.5  # what a result that was used still counts for, when it no longer is
NOTABLE = 0.2
_PINNED = re.compile(
    r"(?i)(?:^|/)(?:(?:CLAUDE|AGENTS|GEMINI|MEMORY|SKILL)(?:\.local)?\.md|\.\w+rules)$|/memor(?:y|ies)/"
)


@dataclass(slots=True)
class _Segment:
    step: int
    call_id: str | None
    call: str
    summary: str
    tokens: int
    reads: tuple[Read, ...]
    trace: ResultWords
    pinned: bool
    needed_at: int
    used: bool = False
    superseded_at: int | None = None
    reported: bool = False


class GhostContext(DefectDetector):
    """The largest share of the context × (1 − use) × age, over the largest results. Stale copies of one add up."""

    name = "ghost_context"
    description = "Stale results fill much of its context."
    dimension = "context"
    warning_evidence = 0.2
    advice = "Much of your context is output that you have not used. Ask for less of it at a time."
    subscribes_to = (items.Compacted, items.ModelRequest, items.ResultsCleared)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._segments: list[_Segment] = []
        self._compactions = 0

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, items.ResultsCleared):
            cleared = set(item.call_ids)
            self._segments = [segment for segment in self._segments if segment.call_id not in cleared]
        elif self.conversation.compactions != self._compactions:
            self._segments, self._compactions = [], self.conversation.compactions
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        number = step.number
        for segment in self._segments:
            if segment.superseded_at is None and _supersedes(step, segment):
                segment.superseded_at = number
            elif segment.superseded_at is None and segment.trace.is_used_by(step):
                segment.needed_at, segment.used = number, True
        if self.conversation.context and (step.result.digest or self.value is not None):
            yield from self._weigh(number, self.conversation.context)
        if step.result_tokens >= SMALLEST:
            self._keep(step)

    def _weigh(self, number: int, context: int) -> Iterator[Finding]:
        copies: dict[str, list[_Segment]] = {}
        for segment in self._segments:
            copies.setdefault(segment.reads[0].path if segment.reads else segment.call, []).append(segment)
        self.value = 0.0
        for group in copies.values():
            weights = [_stale_tokens(segment, number) for segment in group]
            share = min(1, sum(weights) / max(context, SMALL_CONTEXT))
            worst = group[weights.index(max(weights))]
            self.value = self.value if worst.pinned else max(self.value, share)
            if share >= NOTABLE and not any(segment.reported for segment in group):
                worst.reported = True
                stale = [segment for weight, segment in zip(weights, group, strict=True) if weight]
                why = _why(worst, stale, number, context)
                related = (step for segment in stale for step in (segment.step, segment.superseded_at) if step)
                yield self.finding(worst.step, why, related, "pinned memory" if worst.pinned else None)

    def _keep(self, step: Step) -> None:
        trace = ResultWords.of(step, self.conversation)
        pinned = step.tool.lower() == "skill" or any(map(_PINNED.search, step.targets))
        about = (
            step.number,
            step.exchange.call.call_id,
            step.call_digest,
            step.summary,
            step.result_tokens,
            step.action.reads[:1],
        )
        self._segments.append(_Segment(*about, trace, pinned, needed_at=step.number))
        if len(self._segments) > SEGMENTS:
            self._segments.remove(min(self._segments, key=lambda segment: segment.tokens))


def _supersedes(step: Step, segment: _Segment) -> bool:
    """The same call again, or a read of all the same lines."""
    if step.result_tokens * 2 < segment.tokens:
        return False
    for old in segment.reads:
        for new in step.action.reads:
            if new.path == old.path and new.first and old.first and new.first <= old.first and _end(new) >= _end(old):
                return True
    return step.call_digest == segment.call


def _end(read: Read) -> float:
    return read.last or float("inf")


def _stale_tokens(segment: _Segment, number: int) -> float:
    use = ONCE_USED if segment.used and segment.superseded_at is None else 0
    age = number - segment.needed_at
    return segment.tokens * (1 - use) * min(1, age / FULL_AGE) if age >= FRESH or segment.superseded_at else 0


def _why(worst: _Segment, stale: list[_Segment], number: int, context: int) -> str:
    tokens = min(context, sum(segment.tokens for segment in stale))
    what = (
        f"{len(stale)} results of `{worst.summary}` and its like" if stale[1:] else f"The result of `{worst.summary}`"
    )
    state = (
        f"superseded at step {worst.superseded_at}"
        if worst.superseded_at
        else f"last used at step {worst.needed_at}"
        if worst.used
        else "unused"
    )
    return f"{what}, {state}, still filled {tokens / context:.0%} of the context at step {number} (~{tokens:,} tokens)."
