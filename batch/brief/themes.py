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
# A fault of the code or its surroundings breaks several tests and scripts, which need not be run in one step.
_OF_THE_CODE = ("exception", "test")


@dataclass(eq=False)
class Theme:
    """A cause that several sessions have met, with the errors that come with it."""

    group: Group
    symptoms: list[Group] = field(default_factory=list)


def themes(groups: Iterable[Group], searched: int) -> list[Theme]:
    """Takes the groups of `searched` sessions, the most common first. A symptom joins the theme before it."""
    found: list[Theme] = []
    at_call: dict[str, list[Theme]] = defaultdict(list)
    in_session: dict[Family, list[Theme]] = defaultdict(list)
    for group in groups:
        if group.sessions < FEWEST_SESSIONS:
            continue
        if theme := _at_the_same_steps(group, at_call) or _in_the_same_sessions(group, in_session, searched):
            theme.symptoms.append(group)
            continue
        theme = Theme(group)
        found.append(theme)
        for one in group.occurrences:
            at_call[one.failure.call].append(theme)
        for one in group.by_session if group.kind in _OF_THE_CODE else ():
            in_session[one.family].append(theme)
    return found


def _at_the_same_steps(group: Group, at_call: dict[str, list[Theme]]) -> Theme | None:
    if group.kind in _INDEPENDENT:
        return None
    met = dict.fromkeys((theme, one.family) for one in group.occurrences for theme in at_call[one.failure.call])
    return _first_with([theme for theme, _ in met], SAME_STEPS * group.sessions)


def _in_the_same_sessions(group: Group, in_session: dict[Family, list[Theme]], searched: int) -> Theme | None:
    if group.kind not in _OF_THE_CODE:
        return None
    met = [theme for one in group.by_session for theme in in_session[one.family]]
    twins = [theme for theme in met if _may_be_twins(theme.group.sessions, group.sessions, searched)]
    return _first_with(twins, SAME_SESSIONS * group.sessions)


def _may_be_twins(more: int, fewer: int, searched: int) -> bool:
    return fewer >= TWINS * more and (more / searched) ** fewer < CHANCE


def _first_with(met: Sequence[Theme], least: float) -> Theme | None:
    """The theme that is named most often, if that is at least so often."""
    return next((theme for theme, times in Counter(met).most_common(1) if times >= least), None)
