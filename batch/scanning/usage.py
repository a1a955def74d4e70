"""Tokens and cost by day. A request counts once, also when a resumed or forked session repeats it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from stallwatch.monitor.events import Event, without_repeats
from stallwatch.monitor.merge.info import SessionInfo
from stallwatch.monitor.merge.spend import REMAINDER, Request, Spend, total
from stallwatch.monitor.record import Total
from stallwatch.monitor.teams import Binding, is_within, with_inherited

Days = dict[str, dict[str, int]]


class TaggedTotal(Total):
    """The total of the sessions that have one value of a tag. None stands for those that lack the tag."""

    tags: dict[str, str | None]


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

    def days(self, sessions: Iterable[str]) -> Days:
        days: dict[str, Counter[str]] = defaultdict(Counter)
        for session in sessions:
            for request in self._by_session.get(session, {}).values():
                days[request.day].update(request.amounts)
                if request.origin != REMAINDER:
                    days[request.day]["requests"] += 1
        return dict(days)


def count_days(events: Iterable[Event]) -> Days:
    """What `Journal.days` would give after these events."""
    return count_days_by(events, None, ()).get(None, {})


def count_days_by(events: Iterable[Event], by: str | None, binding: Binding) -> dict[str | None, Days]:
    """What `Journal.days_by` would give after these events, within the binding."""
    infos: dict[str, SessionInfo] = {}
    spends: dict[str, Spend] = defaultdict(Spend)
    requests = Requests()
    for event in without_repeats(events):
        if event.session not in infos:
            infos[event.session] = SessionInfo(event.session)
        infos[event.session].on_event(event)
        spend = spends[event.session]
        believed = spend.origin
        changed = spend.on_event(event)
        requests.save(event.session, changed, voids_earlier=believed not in (None, spend.origin))
    groups = defaultdict(list)
    for session, tags in with_inherited({id: (info.root, info.tags) for id, info in infos.items()}).items():
        if is_within(tags, binding):
            groups[tags.get(by) if by else None].append(session)
    return {value: days for value, sessions in groups.items() if (days := requests.days(sessions))}


def totals(days: Days) -> list[Total]:
    """One for each day, and then one for all."""
    return [*(total(day, [days[day]]) for day in sorted(days)), total(None, days.values())]


def totals_by(tag: str, groups: Mapping[str | None, Days]) -> list[TaggedTotal]:
    """The totals of each of the tag's values in turn. The sessions without the tag come last."""
    values = sorted(groups, key=lambda value: (value is None, value))
    return [TaggedTotal(**dict(one), tags={tag: value}) for value in values for one in totals(groups[value])]
