"""The kinds of symptom, and how much each sighting weighs. Evidence of about 1 raises an alert."""

from collections.abc import Callable
from dataclasses import dataclass

from stallwatch.monitor.steps import Progress, Step


@dataclass(frozen=True, eq=False)
class SymptomKind:
    """One way of getting nowhere."""

    name: str
    """An alert has it as its `pattern`."""
    unchanged: tuple[float, ...]
    """What the 1st, 2nd… sighting adds if nothing was changed since the one before. The last holds for the rest."""
    after_change: tuple[float, ...]
    """The same if something was changed, so that the agent had reason to expect another result."""
    ended_by: Callable[[Step, Step], bool] = lambda _last, _step: False
    """Given its last sighting: whether a later step shows that it was harmless."""
    counts_afresh: bool = False
    """After a change, `unchanged` begins at the start again."""
    clarity: float = 1
    """How well it explains an alert, beside others of the same weight."""

    def __reduce__(self) -> str:
        """Kinds are compared by identity, so a session that is packed keeps just their names."""
        return next(name for name, value in globals().items() if value is self)


# What ends a streak. Each is given the streak's last step, and a later one.


def _brings_information(_last: Step, step: Step) -> bool:
    return step.progress >= Progress.INFORMATION


def _brings_change(_last: Step, step: Step) -> bool:
    return step.progress >= Progress.CHANGE


def _brings_new_result(_last: Step, step: Step) -> bool:
    return step.progress >= Progress.NEW_RESULT


def _brings_new_test_result(last: Step, step: Step) -> bool:
    """The tests had something new to say, and not just that the edit broke the file."""
    return _brings_new_result(last, step) and step.operation == "test" and step.result.failure_kind != "syntax"


def _now_succeeds(last: Step, step: Step) -> bool:
    """The call that failed has passed, or the tool that refused an edit has made one to the same file."""
    if step.progress is Progress.BREAKTHROUGH:
        return step.call_digest == last.call_digest
    was_refused_edit = last.operation == "edit" and not last.executes
    edits_same_file = step.progress is Progress.CHANGE and step.tool == last.tool and step.targets == last.targets
    return was_refused_edit and edits_same_file


def _succeeds_or_installs(last: Step, step: Step) -> bool:
    return _now_succeeds(last, step) or (step.operation == "install" and step.progress is Progress.CHANGE)


def _something_works(_last: Step, step: Step) -> bool:
    if step.progress is Progress.BREAKTHROUGH:
        return True
    if step.result.failure:
        return False
    return step.operation in ("edit", "install") or (step.executes and not step.result.empty)


def _shows_effect_elsewhere(last: Step, step: Step) -> bool:
    """A click or a batch update always answers the same, and another call shows what it did."""
    return (
        last.executes
        and step.progress is Progress.NEW_RESULT
        and step.workspace == last.workspace
        and not step.result.failure
    )


def _does_next_item(last: Step, step: Step) -> bool:
    """One job is done for item after item: each command is new, succeeds alike, and follows no edit."""
    is_alike = step.result.digest == last.result.digest and not step.is_repeat and not step.follows_edit
    is_known_to_succeed = step.operation != "spawn" and (step.operation != "other" or step.result.status == "ok")
    return (is_alike and is_known_to_succeed) or _shows_effect_elsewhere(last, step)


# Three or four sightings are normal in an investigation.
SAME_FAILURE = SymptomKind(
    "same failure",
    unchanged=(0, 0.2, 0.4, 0.5),
    after_change=(0, 0.08, 0.18, 0.28, 0.36, 0.45),
    ended_by=_now_succeeds,
    clarity=1.5,
)
# One kind of error about ever other names, as when prose goes to the shell.
LIKE_FAILURES = SymptomKind(
    "like failures",
    unchanged=(0, 0.05, 0.15, 0.25),
    after_change=(0, 0, 0.05, 0.1, 0.15, 0.2),
    ended_by=_succeeds_or_installs,
)
# One failure after another, as when a tool or port is missing and each way round fails anew.
WORKAROUNDS = SymptomKind(
    "workarounds",
    unchanged=(0, 0, 0, 0.05, 0.12, 0.2),
    after_change=(0, 0, 0, 0.05, 0.12, 0.2),
    ended_by=_something_works,
)
# A second look is common, and so is a status check after each change.
SAME_ANSWER = SymptomKind(
    "same answer", unchanged=(0, 0.04, 0.3, 0.7), after_change=(0, 0, 0.03, 0.06), ended_by=_shows_effect_elsewhere
)
# A script prints the same after each edit, and does not say that all is well.
NO_EFFECT = SymptomKind(
    "no effect", unchanged=(0, 0.04, 0.3, 0.5), after_change=(0, 0.1, 0.2, 0.3), ended_by=_does_next_item
)
REREADING = SymptomKind(
    "rereading",
    unchanged=(0.02, 0.04, 0.08, 0.14),
    after_change=(0, 0.02, 0.04, 0.04, 0.06),
    counts_afresh=True,
    clarity=0.5,
)
FRUITLESS_SEARCH = SymptomKind(
    "fruitless search", unchanged=(0, 0.02, 0.05, 0.1, 0.14), after_change=(0,), ended_by=_brings_information
)
IDLING = SymptomKind("idling", unchanged=(0, 0.05, 0.1, 0.2), after_change=(0,), ended_by=_brings_information)
# Taking back an experiment is ordinary. Starting over, or trying what was tried, is less so.
UNDOING = SymptomKind("undoing", unchanged=(0.05,), after_change=(0.02, 0.05, 0.08))
RESTARTING = SymptomKind(
    "restarting", unchanged=(0.05, 0.2, 0.3), after_change=(0.05, 0.2, 0.3), ended_by=_brings_new_test_result
)
REDOING = SymptomKind("redoing", unchanged=(0.06, 0.12, 0.18, 0.22), after_change=(0.06, 0.12, 0.18, 0.22))
# Only ever a side sign: an orderly pass down a file looks the same.
SPLICING = SymptomKind(
    "splicing",
    unchanged=(0,),
    after_change=(0, 0, 0, 0.02, 0.04, 0.06, 0.06, 0.06, 0.06, 0.06, 0),
    ended_by=_brings_new_result,
)
MISSED_EDIT = SymptomKind("missed edit", unchanged=(0.05, 0.2, 0.3), after_change=(0.05, 0.2, 0.3))
REAPPLYING = SymptomKind("reapplying", unchanged=(0.1, 0.3, 0.6), after_change=(0.1, 0.25, 0.4))
# These need no call.
CHANTING = SymptomKind("chanting", unchanged=(1.5,), after_change=(1.5,))
SAME_WORDS = SymptomKind("same words", unchanged=(0, 0.1, 0.25, 0.35), after_change=(0,), ended_by=_brings_information)
COMPACTING = SymptomKind("compacting", unchanged=(0, 0.15, 0.35, 0.5), after_change=(0,), ended_by=_brings_change)

PATTERNS = tuple(kind.name for kind in list(globals().values()) if isinstance(kind, SymptomKind))
"""The names that have a weight in a calibration."""
