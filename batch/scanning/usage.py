"""Tokens and cost by day. A request counts once, also when a resumed or forked session repeats it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from stallwatch.monitor.events import Event, without_repeats
from stallwatch.monitor.merge.spend import REMAINDER, Request, Spend, total
from stallwatch.monitor.record import Total

Days = dict[str, dict[str, int]]


class Requests:
    """The model requests of many sessions, as the journal keeps them: the first session to report one owns it."""

    def __init__(self) -> None:
        self._owners: dict[str, str] = {}
        self._by_session: dict[str, dict[str, Request]] = defaultdict(dict)

    def save(self, session: str, requests: Iterable[Request], voids_earlier: bool = False) -> None:
        if voids_earlier:
            for key in self._by_session.pop(session, {}):
                del self._owners[key]
        for request in requests:
            if self._owners.setdefault(request.key, session) == session:
                self._by_session[session][request.key] = request

    def join(self, other: "Requests") -> None:
        for session, requests in other._by_session.items():
            self.save(session, requests.values())

    def days(self) -> Days:
        days: dict[str, Counter[str]] = defaultdict(Counter)
        for requests in self._by_session.values():
            for request in requests.values():
                days[request.day].update(request.amounts)
                if request.origin != REMAINDER:
                    days[request.day]["requests"] += 1
        return dict(days)


def count_days(events: Iterable[Event]) -> Days:
    """What `Journal.days` would give after these events."""
    spends: dict[str, Spend] = defaultdict(Spend)
    requests = Requests()
    for event in without_repeats(events):
        spend = spends[event.session]
        believed = spend.origin
        changed = spend.on_event(event)
        requests.save(event.session, changed, voids_earlier=believed not in (None, spend.origin))
    return requests.days()


def totals(days: Days) -> list[Total]:
    """One for each day, and then one for all."""
    return [*(total(day, [days[day]]) for day in sorted(days)), total(None, days.values())]
