"""What each model request of a session cost, and how much of that bought nothing.

A request's cost is split, so that no dollar counts twice:

- Cold cache: after a pause longer than the cache's life, the same context is paid for again at the full price. The
  waste is that price less the price of reading it from the cache.
- Large results: a result that the agent made no use of is sent again with each request, until a compaction.
- Failed steps: the rest of the request that made the call, shared among the calls that it made.

The shares come from the price list, and are applied to the cost that the session counts, which may be a stated one.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from stallwatch.monitor.events import Usage
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.spend import REMAINDER, Request, cost_in, is_a_sum
from stallwatch.monitor.sources.prices import Price, list_price
from stallwatch.monitor.steps import Step, words

CACHE_LIFE = 300  # seconds
LONG_CACHE_LIFE = 3600
LARGE = 2500  # tokens of a result
USED_WITHIN = 30  # steps
COINCIDENCE = 2  # that many of a result's words may come again by chance
# For a model that the price list lacks. Only the ratios count.
_USUAL_PRICES = {"usual": Price(input=1, output=5, cache_read=0.1, cache_write=1.25)}


class Charge(NamedTuple):
    """The cost of one request, in dollars."""

    request: str
    """The same in a session that repeats the request, as a fork does."""
    time: float
    step: int
    """The first step that it made, or else the one that followed it. 0 for a sum of many requests."""
    usd: float
    cold_cache: float = 0
    large_results: float = 0
    failed: tuple[tuple[int, float], ...] = ()
    """Each failed step that it made, with its share."""
    stuck: float | None = None
    """Its part of a loop's cost. A brief sets it from the session's alerts, which a label can take back."""


@dataclass
class _Request:
    time: float
    steps_before: int
    compactions: int
    usd: float = 0
    usage: Usage | None = None


@dataclass
class _LargeResult:
    step: int
    tokens: int
    targets: tuple[str, ...]
    compactions: int
    new_words: set[int]
    """Those that the session had not seen before."""
    used: set[int] = field(default_factory=set)


class _Call(NamedTuple):
    step: int
    has_failed: bool


class SpendingTracker:
    """Follows the requests and steps of a session."""

    def __init__(self) -> None:
        self._requests: dict[str, _Request] = {}
        self._latest: _Request | None = None
        self._calls: dict[str, list[_Call]] = defaultdict(list)
        """By the reply that made them."""
        self._calls_by_number: dict[int, _Call] = {}
        self._has_replies = False
        self._compactions = 0
        self._seen_words: set[int] = set()
        self._doubtful: list[_LargeResult] = []
        self._unused: list[_LargeResult] = []

    def on_item(self, item: items.Item, now: float, steps: int) -> None:
        match item:
            case items.SpendChanged():
                if item.voids_earlier:
                    self._requests.clear()
                for request in item.requests:
                    self._on_request(request, now, steps)
            case items.ModelRequest() if self._latest and not is_a_sum(item.usage):
                self._latest.usage = item.usage
            case items.Compacted(is_late=False) | items.ResultsCleared():
                self._compactions += 1
            case items.Text(role="agent" | "reasoning") if self._doubtful:
                self._note_use(words.rare(item.text), ())

    def on_step(self, step: Step, has_failed: bool) -> None:
        call = _Call(step.number, has_failed)
        if reply := step.exchange.call.reply:
            self._calls[reply].append(call)
            self._has_replies = True
        self._calls_by_number[step.number] = call
        self._note_use(step.call_words, step.targets if step.effects else ())
        self._unused += [result for result in self._doubtful if step.number > result.step + USED_WITHIN]
        self._doubtful = [result for result in self._doubtful if step.number <= result.step + USED_WITHIN]
        self._seen_words |= step.agent_words
        if step.result_tokens >= LARGE and not has_failed:
            new_words = step.result_words - self._seen_words
            self._doubtful.append(
                _LargeResult(step.number, step.result_tokens, step.targets, self._compactions, new_words)
            )

    def charges(self) -> list[Charge]:
        unused = sorted([*self._unused, *self._doubtful], key=lambda result: result.step, reverse=True)
        carried: Counter[int] = Counter()  # tokens, by the number of compactions before them
        requests = list(self._requests.values())
        last_by_model: dict[str | None, _Request] = {}
        life = 0
        charges = []
        for place, (key, request) in enumerate(self._requests.items()):
            while unused and unused[-1].step <= request.steps_before:
                result = unused.pop()
                carried[result.compactions] += result.tokens
            cold = large = 0.0
            calls: list[_Call] = []
            if usage := request.usage:
                cold = _cold_cache(request, usage, last_by_model.get(usage.model), life)
                large = _carrying(request, usage, carried[request.compactions])
                last_by_model[usage.model] = request
                life = _cache_life(usage) or life
                calls = self._calls_of(usage, request, requests[place + 1 : place + 2])
            share = max(0, request.usd - cold - large) / max(1, len(calls))
            failed = tuple((call.step, share) for call in calls if call.has_failed)
            step = calls[0].step if calls else request.steps_before + 1
            charges.append(Charge(key, request.time, step if usage else 0, request.usd, cold, large, failed))
        return charges

    def _on_request(self, request: Request, now: float, steps: int) -> None:
        usd = cost_in(request.amounts)
        if usd is None:
            self._latest = None
            return
        known = self._requests.setdefault(request.key, _Request(now, steps, self._compactions))
        known.usd = usd
        if request.origin != REMAINDER:
            self._latest = known

    def _note_use(self, used: set[int], edited: tuple[str, ...]) -> None:
        for result in self._doubtful:
            result.used |= used & result.new_words
        self._doubtful = [
            result
            for result in self._doubtful
            if len(result.used) <= COINCIDENCE and set(edited).isdisjoint(result.targets)
        ]

    def _calls_of(self, usage: Usage, request: _Request, following: list[_Request]) -> list[_Call]:
        """Where no reply joins them, a request's calls are those between it and the next."""
        if self._has_replies and usage.reply:
            return self._calls.pop(usage.reply, [])
        if not following:
            return []
        numbers = range(request.steps_before + 1, following[0].steps_before + 1)
        return [self._calls_by_number[number] for number in numbers if number in self._calls_by_number]


def _cache_life(usage: Usage) -> int:
    """0 if the request does not show it."""
    if usage.cache_write_1h:
        return LONG_CACHE_LIFE
    return CACHE_LIFE if usage.cache_write or (usage.cache_read and usage.cache_write is None) else 0


def _cold_cache(request: _Request, usage: Usage, before: _Request | None, life: int) -> float:
    if not (before and before.usage) or before.compactions != request.compactions:
        return 0
    has_cached = life or before.usage.cache_read
    if not has_cached or request.time - before.time <= (life or CACHE_LIFE):
        return 0
    read = usage.cache_read or 0
    # Some providers charge for writing the cache, and the others charge what missed it as input.
    kind = "cache_write" if usage.cache_write else "input"
    paid = getattr(usage, kind) or 0
    again = min(paid, (before.usage.context or 0) - read)
    if again <= 0:
        return 0
    return _saving(request, usage, {kind: paid - again, "cache_read": read + again})


def _carrying(request: _Request, usage: Usage, tokens: int) -> float:
    kind = "cache_read" if usage.cache_read else "input"
    sent = getattr(usage, kind) or 0
    return _saving(request, usage, {kind: max(0, sent - tokens)}) if tokens and usage.context else 0


def _saving(request: _Request, usage: Usage, counts: dict[str, int]) -> float:
    """How much less the request would have cost with these counts of tokens."""
    if list_price(usage, {}) is None:
        usage = usage.model_copy(update={"model": "usual"})
    price = list_price(usage, _USUAL_PRICES)
    cheaper = list_price(usage.model_copy(update=counts), _USUAL_PRICES) or 0
    return max(0, request.usd * (1 - cheaper / price)) if price else 0
