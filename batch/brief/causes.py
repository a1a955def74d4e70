"""The failures of many sessions, grouped by their cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from stallwatch.batch.brief.families import Briefed, Family
from stallwatch.batch.brief.result import Cause, Example
from stallwatch.batch.recap.errors import Error, Kind
from stallwatch.batch.recap.failures import Failure
from stallwatch.batch.recap.messages import USUAL, common_wording

EXAMPLES = 3
WORDINGS = 3


class Occurrence(NamedTuple):
    """A failure, with the agent that met it and the session that it belongs to."""

    family: Family
    agent: Briefed
    failure: Failure


@dataclass(frozen=True)
class Group:
    """All occurrences of one cause, the oldest session's first."""

    cause: str
    occurrences: Sequence[Occurrence]

    @cached_property
    def by_session(self) -> list[Occurrence]:
        """The first occurrence in each session."""
        return list({one.family: one for one in reversed(self.occurrences)}.values())[::-1]

    @property
    def kind(self) -> Kind:
        return self.occurrences[0].failure.error.kind

    @property
    def sessions(self) -> int:
        return len(self.by_session)

    @property
    def what(self) -> str:
        """Its most usual wordings, with slashes between."""
        by_wording = defaultdict(list)
        for error in {(one.family, one.failure.error.wording): one.failure.error for one in self.occurrences}.values():
            by_wording[error.wording].append(error)
        usual = sorted(by_wording.values(), key=len, reverse=True)
        first = usual[0][0]
        # A wording that one session has met is quoted with all its circumstances, and so is long.
        shown = [errors for errors in usual if len(errors) > 1][:WORDINGS] if len(usual) > 2 else usual
        what = " / ".join(dict.fromkeys(map(_said, shown or usual[:1])))
        if len(usual) > len(shown):
            what += " / and the like"
        return f"{what} ({first.label})" if _is_a_place(first.label) else what

    def described(self) -> Cause:
        """Its examples are from the latest sessions."""
        return Cause(
            what=self.what,
            kind=self.kind,
            sessions=self.sessions,
            times=len(self.occurrences),
            examples=[_example(one) for one in self.by_session[::-1][:EXAMPLES]],
            session_ids=[one.family.id for one in self.by_session],
        )


def groups_of(families: Iterable[Family]) -> dict[str, Group]:
    """By cause. The one that the most sessions have met comes first."""
    occurrences = defaultdict(list)
    for family in families:
        for agent, failure in family.failures():
            occurrences[failure.error.cause].append(Occurrence(family, agent, failure))
    groups = [Group(cause, found) for cause, found in occurrences.items()]
    groups.sort(key=lambda group: (-group.sessions, -len(group.occurrences), group.cause))
    return {group.cause: group for group in groups}


def _example(occurrence: Occurrence) -> Example:
    summary = occurrence.agent.summary
    failure = occurrence.failure
    error = failure.error.message or failure.error.label
    return Example(session=summary.session, step=failure.step, source=summary.source, call=failure.summary, error=error)


def _said(errors: Sequence[Error]) -> str:
    """What errors of one wording have in common."""
    [(label, times)] = Counter(error.label for error in errors).most_common(1)
    messages = [error.message for error in errors if error.message]
    if not messages:
        return f"{label} reports findings"
    wording = common_wording(messages)
    return f"{label}: {wording}" if label and times >= USUAL * len(errors) and not _is_a_place(label) else wording


def _is_a_place(label: str) -> bool:
    return label.startswith("in ")
