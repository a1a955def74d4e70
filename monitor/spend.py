"""Adds up a session's tokens and cost, counting each model request once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from stallwatch.monitor.events import Usage
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Tokens, Total
from stallwatch.monitor.text import digest

MAX_MODELS = 32
NANO = 10**9  # cost is summed in whole nano-dollars, so that the total does not depend on the order
KINDS = tuple(Tokens.model_fields)
AMOUNTS = (*KINDS, "cost")
# Origins share no request ids, so their counts cannot be joined. The first of these that reports any is believed.
_BEST_FIRST = ("log", "stream", "sdk", "otlp-logs", "otlp-traces", "hook", "monitor")

# Tokens of all kinds, and dollars.
Spent = tuple[int | None, float | None]


@dataclass(frozen=True)
class Request:
    """A model request as it stands now. A later one with the same key replaces it."""

    key: str
    """The same in a session that repeats the request, as a fork does."""
    origin: str
    day: str
    amounts: dict[str, int]


class Spend:
    origin: str | None
    """Whose requests count."""
    model: str | None
    """The one that answered most often."""

    def __init__(self) -> None:
        self._stated: Counter[str] = Counter()
        self._start(None)

    def add(self, usage: Usage) -> Request | None:
        if usage.cost_usd and usage.origin.startswith("otlp"):
            self._stated[usage.origin] += round(usage.cost_usd * NANO)
        if self.origin and _BEST_FIRST.index(usage.origin) > _BEST_FIRST.index(self.origin):
            return None
        if usage.origin != self.origin:
            self._start(usage.origin)
        amounts = {name: count for name in KINDS if (count := getattr(usage, name)) is not None}
        # A subscription states a cost of 0.
        if (cost := usage.cost_usd or usage.list_price_usd or usage.cost_usd) is not None:
            amounts["cost"] = min(round(cost * NANO), 2**53)
        earlier = self._replies.get(usage.reply or "") or self._first_report(usage)
        for name, amount in amounts.items():
            self.totals[name] += amount - earlier.amounts.get(name, 0)
        request = Request(earlier.key, earlier.origin, earlier.day, earlier.amounts | amounts)
        if usage.reply:
            self._replies.swap(usage.reply, request)
        if "cost" not in request.amounts and any(amounts.values()) and len(self._unpriced) < MAX_MODELS:
            self._unpriced.add(usage.model or "unnamed")
        return request

    @property
    def so_far(self) -> Spent:
        """Where the log's model has no known price, the cost that its telemetry states will do."""
        if "cost" in self.totals or not self._stated:
            return spent_in(self.totals)
        return spent_in({**self.totals, "cost": max(self._stated.values())})

    @property
    def unpriced(self) -> list[str]:
        return sorted(self._unpriced) if "cost" in self.totals or not self._stated else []

    def before(self, reply: str | None) -> Spent:
        request = self._replies.get(reply or "")
        if request is None:
            return spent_in(self.totals)
        return spent_in(
            {name: rest for name, n in self.totals.items() if (rest := n - request.amounts.get(name, 0)) > 0}
        )

    def _first_report(self, usage: Usage) -> Request:
        if usage.model and (usage.model in self._requests_by_model or len(self._requests_by_model) < MAX_MODELS):
            self._requests_by_model[usage.model] += 1
            self.model = max(self._requests_by_model, key=self._requests_by_model.__getitem__)
        # Some servers number their replies anew for each client, so an id alone could join two sessions' requests.
        shared = usage.reply and usage.time
        key = (
            digest(str(usage.reply), str(usage.time), str(usage.context)) if shared else digest(usage.session, usage.id)
        )
        return Request(key, usage.origin, datetime.fromtimestamp(usage.happened, UTC).date().isoformat(), {})

    def _start(self, origin: str | None) -> None:
        self.origin = origin
        self.model = None
        self.totals: Counter[str] = Counter()
        self._unpriced: set[str] = set()
        self._replies: Recent[str, Request] = Recent(limit=64)
        self._requests_by_model: Counter[str] = Counter()


def spent_in(amounts: dict[str, int]) -> Spent:
    counts = [amounts[name] for name in KINDS if name in amounts]
    return sum(counts) if counts else None, cost_in(amounts)


def tokens_in(amounts: dict[str, int]) -> Tokens:
    return Tokens(**{name: amounts.get(name) for name in KINDS})


def cost_in(amounts: dict[str, int]) -> float | None:
    return amounts["cost"] / NANO if "cost" in amounts else None


def total(day: str | None, counts: Iterable[dict[str, int]]) -> Total:
    """Each count has any of AMOUNTS, with `requests` and `unpriced`."""
    sums: Counter[str] = Counter()
    for count in counts:
        sums.update(count)
    return Total(
        day=day, requests=sums["requests"], unpriced=sums["unpriced"], tokens=tokens_in(sums), cost_usd=cost_in(sums)
    )
