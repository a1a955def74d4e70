"""Sessions with their sub-agents, each holding only the requests and failures that are its own."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from stallwatch.batch.attribution.bisection.result import Bisection
from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.recap.failures import Failure
from stallwatch.batch.recap.recap import Recap
from stallwatch.batch.runs.identity import one_for_each_run
from stallwatch.batch.runs.run import Run
from stallwatch.monitor.events import in_utc
from stallwatch.monitor.record import Alert, Summary


@dataclass(frozen=True)
class Briefed:
    """One agent's session, as a brief is given it."""

    summary: Summary
    alerts: Sequence[Alert]
    recap: Recap
    bisection: Bisection | None = None
    replayed: Replayed | None = None

    @classmethod
    def of(cls, run: Run) -> "Briefed":
        return cls(run.record, run.record.alerts, run.trace.recap)

    def with_recap(self, **changes: object) -> "Briefed":
        return replace(self, recap=self.recap.model_copy(update=changes))


@dataclass(frozen=True, eq=False)
class Family:
    """A session, and then all the sub-agents below it."""

    members: Sequence[Briefed]

    @property
    def root(self) -> Briefed:
        return self.members[0]

    @property
    def id(self) -> str:
        return self.root.summary.session

    @property
    def project(self) -> str | None:
        return self.root.summary.tags.get("project")

    @property
    def active(self) -> float:
        return max(member.recap.active for member in self.members)

    @property
    def cost_usd(self) -> float | None:
        """None if no request has a price. The demo's requests count in no sum."""
        if all(member.summary.cost_usd is None for member in self.members):
            return None
        return sum(charge.usd for member in self.members for charge in member.recap.charges)

    @property
    def cost_is_lower_bound(self) -> bool:
        summaries = (member.summary for member in self.members)
        return any(one.cost_is_lower_bound or (one.cost_usd is None and one.steps > 0) for one in summaries)

    def failures(self) -> Iterator[tuple[Briefed, Failure]]:
        return ((member, failure) for member in self.members for failure in member.recap.failures)

    def between(self, start: float | None, end: float | None = None, late: Collection[str] = ()) -> "Family | None":
        """With only the requests and failures of that time. None if it did not work then."""
        if start is None or self.id in late:
            return self
        stop = math.inf if end is None else end
        if self.active < start or _began(self.root) >= stop:
            return None
        members = []
        for member in self.members:
            charges = [charge for charge in member.recap.charges if start <= charge.time < stop]
            failures = [failure for failure in member.recap.failures if start <= failure.time < stop]
            rejected = [time for time in member.recap.rejected_replies if start <= time < stop]
            members.append(member.with_recap(charges=charges, failures=failures, rejected_replies=rejected))
        return Family(members)


def families_of(sessions: Iterable[Briefed]) -> list[Family]:
    """The oldest first. Those in which nothing has happened are left out."""
    given = list(sessions)
    by_id = {one.summary.session: one for one in sorted(given, key=lambda one: one.summary.steps)}
    by_log = {
        (one.summary.session, one.summary.source): one for one in sorted(given, key=lambda one: one.summary.steps)
    }
    runs = one_for_each_run(one.summary for one in given)
    roots = [by_log[run.session, run.source] for run in runs]
    children = defaultdict(list)
    for one in by_id.values():
        if one.summary.parent in by_id and one.summary.parent != one.summary.session:
            children[one.summary.parent].append(one)
        elif one.summary.parent:
            roots.append(one)
    families = []
    claimed: set[str] = set()
    for root in sorted(roots, key=lambda root: (_began(root), root.recap.active, root.summary.session)):
        members = [root]
        for member in members:
            members += children.pop(member.summary.session, [])
        if any(map(_has_done_something, members)):
            families.append(Family([_without_repeats(_with_loops(member), claimed) for member in members]))
    return families


def _began(session: Briefed) -> float:
    started = session.summary.started
    return min(in_utc(started).timestamp(), session.recap.active) if started else session.recap.active


def _has_done_something(session: Briefed) -> bool:
    summary = session.summary
    has_replied = session.recap.last_words or session.recap.rejected_replies
    return bool(summary.steps or summary.outcome or summary.cost_usd or session.alerts or has_replied)


def _with_loops(session: Briefed) -> Briefed:
    """Spreads the cost of each loop over its requests, so that it is counted on their days and in their session."""
    charges = sorted(session.recap.charges, key=lambda charge: charge.step)
    first_steps = [charge.step for charge in charges]
    for alert in session.alerts:
        if alert.kind != "stuck" or alert.label is False or not (alert.cost and alert.cost.usd):
            continue
        first = min([alert.step, *alert.related])
        start = max(bisect_right(first_steps, 0), bisect_right(first_steps, first) - 1)
        stop = bisect_right(first_steps, max(alert.step, first + alert.cost.steps - 1))
        paid = sum(charge.usd for charge in charges[start:stop])
        for place in range(start, stop) if paid else ():
            charge = charges[place]
            charges[place] = charge._replace(stuck=(charge.stuck or 0) + alert.cost.usd * charge.usd / paid)
    return session.with_recap(charges=charges)


def _without_repeats(session: Briefed, claimed: set[str]) -> Briefed:
    """Leaves out the requests and calls that an earlier session has claimed, and claims the rest."""
    charges = [charge for charge in session.recap.charges if charge.request not in claimed]
    failures = [failure for failure in session.recap.failures if failure.call not in claimed]
    claimed.update(charge.request for charge in charges)
    claimed.update(failure.call for failure in failures)
    return session.with_recap(charges=charges, failures=failures)
