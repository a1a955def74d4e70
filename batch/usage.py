"""Tokens and cost by day. A request counts once, also when a resumed or forked session repeats it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from stallwatch.monitor.events import Event, Usage, without_repeats
from stallwatch.monitor.record import Total
from stallwatch.monitor.spend import Request, Spend, total

Days = dict[str, dict[str, int]]


def count_days(events: Iterable[Event]) -> Days:
    """What `Journal.days` would give after these events."""
    spends: dict[str, Spend] = defaultdict(Spend)
    requests: dict[str, tuple[str, Request]] = {}
    for usage in without_repeats(event for event in events if isinstance(event, Usage)):
        request = spends[usage.session].add(usage)
        if request and requests.get(request.key, (usage.session,))[0] == usage.session:
            requests[request.key] = usage.session, request
    days: dict[str, Counter[str]] = defaultdict(Counter)
    for session, request in requests.values():
        if request.origin == spends[session].origin:
            days[request.day].update(request.amounts, requests=1, unpriced=int("cost" not in request.amounts))
    return dict(days)


def totals(days: Days) -> list[Total]:
    """One for each day, and then one for all."""
    return [*(total(day, [days[day]]) for day in sorted(days)), total(None, days.values())]
