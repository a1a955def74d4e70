"""The third section of a brief: what keeps failing, and whether it has grown or gone."""

from collections import Counter
from collections.abc import Sequence

from stallwatch.batch.brief.causes import Group, groups_of
from stallwatch.batch.brief.families import Family
from stallwatch.batch.brief.remedies import remedy_of
from stallwatch.batch.brief.result import Cause, Recurring, Trend
from stallwatch.batch.brief.themes import FEWEST_SESSIONS, themes
from stallwatch.batch.recap.errors import Kind

# A share of sessions has changed if it has moved by this factor, and by this many sessions.
CHANGE = 1.5
FEWEST_CHANGED = 3
SYMPTOMS = 3  # that an entry names


def recurring(families: Sequence[Family], earlier: Sequence[Family]) -> list[Recurring]:
    before = groups_of(earlier)
    costs = _costs(families)
    entries = []
    for theme in themes(groups_of(families).values(), len(families)):
        group = theme.group
        sessions_before = before[group.cause].sessions if group.cause in before else 0
        known = [costs[one.failure.call] for one in group.occurrences if one.failure.call in costs]
        path, path_sessions = _usual_path(group)
        fixed_by, suggestion = remedy_of(group)
        entry = Recurring(
            **dict(group.described()),
            comes_with=[symptom.what for symptom in theme.symptoms[:SYMPTOMS]],
            cost_usd=sum(known) if known else None,
            projects=sorted({one.family.project for one in group.by_session if one.family.project}),
            usual_path=path,
            usual_path_sessions=path_sessions,
            fixed_by=fixed_by,
            suggestion=suggestion,
            sessions_before=sessions_before if earlier else None,
            trend=_trend(group.sessions, sessions_before * len(families) / len(earlier)) if earlier else None,
        )
        entries.append(entry)
    return entries


def gone(families: Sequence[Family], earlier: Sequence[Family]) -> list[Cause]:
    """Only where there have been enough sessions since for it to have come again."""
    present = groups_of(families)
    before = [theme.group for theme in themes(groups_of(earlier).values(), len(earlier))]
    return [
        group.described()
        for group in before
        if group.cause not in present and group.sessions * len(families) / len(earlier) >= FEWEST_CHANGED
    ]


def sessions_by_kind(families: Sequence[Family]) -> dict[Kind, int]:
    counts: Counter[Kind] = Counter()
    for family in families:
        counts.update(sorted({failure.error.kind for _, failure in family.failures()}))
    return dict(counts.most_common())


def _costs(families: Sequence[Family]) -> dict[str, float]:
    """By call, what each of its errors has cost. Several errors share a step's cost."""
    costs = {}
    for member in (member for family in families for member in family.members):
        by_step = dict(failed for charge in member.recap.charges for failed in charge.failed)
        errors = Counter(failure.step for failure in member.recap.failures)
        for failure in member.recap.failures:
            if failure.step in by_step:
                costs[failure.call] = by_step[failure.step] / errors[failure.step]
    return costs


def _usual_path(group: Group) -> tuple[str | None, int]:
    pairs = dict.fromkeys((one.failure.path, one.family) for one in group.occurrences if one.failure.path)
    for path, sessions in Counter(path for path, _ in pairs).most_common(1):
        if sessions > FEWEST_SESSIONS:
            return path, sessions
    return None, 0


def _trend(sessions: int, expected: float) -> Trend:
    """`expected` are the sessions that would have met it at the rate of the period before."""
    if sessions >= max(CHANGE * expected, expected + FEWEST_CHANGED):
        return "grown" if expected else "new"
    if expected >= max(CHANGE * sessions, sessions + FEWEST_CHANGED):
        return "shrunk"
    return "steady"
