"""The kinds of symptom, and how much each sighting weighs. Evidence of about 1 raises an alert."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.commits import Commit


@dataclass(frozen=True, eq=False)
class SymptomKind:
    """One way of getting nowhere. All kinds share one ramp: nothing at first, then more and more up to `weight`."""

    name: str
    """An alert has it as its `pattern`, and a calibration may have a factor for it."""
    weight: float
    """What a sighting adds at the top of the ramp."""
    normal: int
    """So many sightings are ordinary work, and add nothing."""
    after_change: float = 1
    """The share that is left if something was changed since the last one, so that another result was to be expected."""
    ended_by: Callable[[Step, Step], bool] = lambda _last, _step: False
    """Given its last sighting: whether a later step shows that it was harmless."""
    heaviest: float = 0.64
    """The most that one sighting adds, however steep the ramp."""
    most: float = math.inf
    """The most that one streak weighs. A side sign stays below the threshold."""
    counts_afresh: bool = False
    """After a change, the ramp begins at the start again."""
    is_outcome: bool = False
    """It says that the work has failed, so one more commit of that work does not clear it."""
    clarity: float = 1
    """How well it explains an alert, beside others of the same weight."""

    def __reduce__(self) -> str:
        """Kinds are compared by identity, so a session that is packed keeps just their names."""
        return next(name for name, value in globals().items() if value is self)

    def is_cleared_by(self, last: Step, step: Step) -> bool:
        """Whether the step commits new work, and that makes the last sighting a thing of the past."""
        if not self.is_outcome:
            return step.commit is not Commit.NOTHING
        is_local = last.operation in ("read", "search", "test") and not last.pause
        judged_push = last.follows_push and not is_local
        return step.commit is Commit.NEW_FILES and not judged_push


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


def _fails_anew(_last: Step, step: Step) -> bool:
    """A pipeline is red for another reason than before."""
    if step.result_seen_before:
        return False
    return bool(step.result.bad_state or (step.result.failure and step.operation in ("vcs", "list", "test")))


def _does_more_than_read(_last: Step, step: Step) -> bool:
    return step.operation not in ("read", "noop", "plan") and step.progress is not Progress.NOTHING


def _finds_it(last: Step, step: Step) -> bool:
    has_found = step.search_pattern == last.search_pattern and step.result.worked and not step.result.empty
    return has_found or _brings_change(last, step)


def _does_work(_last: Step, step: Step) -> bool:
    return step.progress is not Progress.NOTHING and step.operation != "plan" and not step.talks


SAME_FAILURE = SymptomKind("same failure", 0.64, 1, 0.72, _now_succeeds, is_outcome=True, clarity=1.5)
# The call reports a pipeline or a service that does not work.
SAME_STATE = SymptomKind("same failure", 0.5, 1, 0.9, _fails_anew, is_outcome=True, clarity=1.5)
# One kind of error about ever other names, as when prose goes to the shell.
LIKE_FAILURES = SymptomKind("like failures", 0.25, 1, 0.6, _succeeds_or_installs)
# One failure after another, as when a tool or port is missing and each way round fails anew.
WORKAROUNDS = SymptomKind("workarounds", 0.3, 3, 1, _something_works)
# A second look is common, and so is a status check after each change.
SAME_ANSWER = SymptomKind("same answer", 1.26, 2, 0.05, _shows_effect_elsewhere, counts_afresh=True)
# A script prints the same after each edit, and does not say that all is well.
NO_EFFECT = SymptomKind("no effect", 0.5, 1, 0.68, _does_next_item, is_outcome=True)
REREADING = SymptomKind("rereading", 0.12, 0, 0.35, counts_afresh=True, clarity=0.5)
# Each window has new lines.
PAGING = SymptomKind("paging", 0.14, 10, 1, _does_more_than_read)
# The same through several files.
BROWSING = SymptomKind("paging", 0.14, 20, 1, _does_more_than_read)
FRUITLESS_SEARCH = SymptomKind("fruitless search", 0.12, 1, 0, _brings_information)
# One thing is sought in place after place, with other steps in between.
SAME_SEARCH = SymptomKind("fruitless search", 0.14, 2, 0.5, _finds_it)
IDLING = SymptomKind("idling", 0.22, 1, 0, _brings_information)
# Step after step brings nothing, each in another way.
NOTHING_NEW = SymptomKind("nothing new", 0.06, 4, 1, _brings_information, most=0.4, clarity=0.3)
# Taking back an experiment is ordinary. Starting over, or trying what was tried, is less so.
UNDOING = SymptomKind("undoing", 0.09, 0)
RESTARTING = SymptomKind("restarting", 0.34, 0, 1, _brings_new_test_result)
REDOING = SymptomKind("redoing", 0.24, 0)
# Only ever a side sign: an orderly pass down a file looks the same.
SPLICING = SymptomKind("splicing", 0.06, 3, 1, _brings_new_result, most=0.45)
MISSED_EDIT = SymptomKind("missed edit", 0.38, 0)
REAPPLYING = SymptomKind("reapplying", 0.42, 0)
# These need no call.
CHANTING = SymptomKind("chanting", 6, 0, heaviest=1.5)
# `after_change` is for a reply that follows a call, or a prompt in other words.
NO_WORK = SymptomKind("no work", 0.4, 2, 0.55, _does_work)
COMPACTING = SymptomKind("compacting", 0.65, 1, 0, _brings_change)

PATTERNS = tuple(dict.fromkeys(kind.name for kind in list(globals().values()) if isinstance(kind, SymptomKind)))
"""The names that have a weight in a calibration."""
CYCLE = "cycle"
"""The pattern of an alert that only the ceiling has raised (cycles.py)."""
SAME_WORDS = "same words"
"""The pattern of `no work` where even the words stay the same."""
