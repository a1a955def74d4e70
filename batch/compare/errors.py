"""The errors that one side of a comparison has and the other lacks. They are grouped as the brief groups them."""

from collections.abc import Iterator, Sequence
from typing import Literal

from stallwatch.batch.brief.causes import groups_of
from stallwatch.batch.brief.families import Briefed, Family, families_of
from stallwatch.batch.brief.themes import themes
from stallwatch.batch.compare.result import OneSidedError
from stallwatch.batch.runs.run import Run
from stallwatch.batch.stats import q_values

RARE = 0.2  # a side lacks an error that it has at less than this share of the other side's rate
SIGNIFICANT = 0.05


def one_sided_errors(a: Sequence[Run], b: Sequence[Run]) -> list[OneSidedError]:
    """Each side's runs come with their sub-agents. The error that chance explains least comes first."""
    families_a, families_b = (families_of(Briefed.of(run) for run in side if run.has_log) for side in (a, b))
    if not families_a or not families_b:
        return []
    tested = [*_tested("B", families_b, families_a), *_tested("A", families_a, families_b)]
    for (error, _), adjusted in zip(tested, q_values([error.p for error, _ in tested]), strict=True):
        error.adjusted_p = adjusted
        error.significant = adjusted <= SIGNIFICANT
    return sorted((error for error, is_lacking in tested if is_lacking), key=lambda error: error.p)


def _tested(
    side: Literal["A", "B"], own: Sequence[Family], other: Sequence[Family]
) -> Iterator[tuple[OneSidedError, bool]]:
    """Each recurring error of the side, and whether the other side lacks it."""
    from scipy.stats import hypergeom

    others = groups_of(other)
    for theme in themes(groups_of(own).values(), len(own)):
        group = theme.group
        elsewhere = others[group.cause].by_session if group.cause in others else []
        # Fisher's test, on tasks: the runs of one task tend to meet the same errors.
        tasks_here = _tasks([one.family for one in group.by_session])
        tasks_there = _tasks([one.family for one in elsewhere])
        p = hypergeom.sf(tasks_here - 1, _tasks(own) + _tasks(other), tasks_here + tasks_there, _tasks(own))
        counts = (group.sessions, len(elsewhere)) if side == "A" else (len(elsewhere), group.sessions)
        cause = group.described()
        error = OneSidedError(
            what=cause.what, side=side, a=counts[0], b=counts[1], times=cause.times, p=p, examples=cause.examples
        )
        yield error, len(elsewhere) / len(other) < RARE * group.sessions / len(own)


def _tasks(families: Sequence[Family]) -> int:
    return len({family.root.summary.task or family for family in families})
