"""Which causes are worth an entry, and which are only further symptoms of another."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from stallwatch.batch.brief.causes import Group
from stallwatch.batch.brief.families import Family

FEWEST_SESSIONS = 2  # one incident is no theme
SAME_STEPS = 0.75  # the share of a symptom's sessions in which one step has both errors
SAME_SESSIONS = 0.9  # the share of a symptom's sessions that have the other error at any step,
TWINS = 0.5  # and the share of the other's sessions that they must be
CHANCE = 0.01  # below which it is no coincidence that they are the same sessions

# One run of a linter or compiler reports many things that have nothing to do with each other.
_INDEPENDENT = ("lint", "compile")
# These need not come in one step. A fault of the code breaks several tests and scripts, and a project that was never
# installed lacks one package after another.
_ROOTS = {"exception": "code", "test": "code", "missing": "installation"}


@dataclass
class Theme:
    """A cause that several sessions have met, with the errors that come with it."""

    group: Group
    symptoms: list[Group] = field(default_factory=list)


def themes(groups: Iterable[Group], searched: int) -> list[Theme]:
    """Takes the groups of `searched` sessions, the most common first. A symptom joins the theme before it."""
    found: list[Theme] = []
    theme_of: dict[str, Theme] = {}
    at_call: dict[str, list[str]] = defaultdict(list)
    in_session: dict[Family, list[str]] = defaultdict(list)
    by_cause = {group.cause: group for group in groups if group.sessions >= FEWEST_SESSIONS}
    for cause, group in by_cause.items():
        met = (by_cause[earlier] for one in group.by_session for earlier in in_session[one.family])
        leading = _at_the_same_steps(group, at_call) or _in_the_same_sessions(group, met, searched)
        if leading:
            theme_of[cause] = theme_of[leading]
            theme_of[cause].symptoms.append(group)
        else:
            theme_of[cause] = Theme(group)
            found.append(theme_of[cause])
        for one in group.occurrences:
            at_call[one.failure.call].append(cause)
        for one in group.by_session if group.kind in _ROOTS else ():
            in_session[one.family].append(cause)
    return found


def _at_the_same_steps(group: Group, at_call: dict[str, list[str]]) -> str | None:
    if group.kind in _INDEPENDENT:
        return None
    met = dict.fromkeys((cause, one.family) for one in group.occurrences for cause in at_call[one.failure.call])
    return _most_met([cause for cause, _ in met], SAME_STEPS * group.sessions)


def _in_the_same_sessions(group: Group, met: Iterable[Group], searched: int) -> str | None:
    """`met` has each earlier group once for each session that it shares with this one."""
    if group.kind not in _ROOTS:
        return None
    twins = [earlier.cause for earlier in met if _may_be_twins(earlier, group, searched)]
    return _most_met(twins, SAME_SESSIONS * group.sessions)


def _may_be_twins(larger: Group, smaller: Group, searched: int) -> bool:
    if _ROOTS[larger.kind] != _ROOTS[smaller.kind] or smaller.sessions < TWINS * larger.sessions:
        return False
    return (larger.sessions / searched) ** smaller.sessions < CHANCE


def _most_met(causes: Sequence[str], least: float) -> str | None:
    """The cause that is named most often, if that is at least so often."""
    return next((cause for cause, times in Counter(causes).most_common(1) if times >= least), None)
