"""What the trials allow to be said. A step is named only if nothing that it rests on is in doubt."""

import re
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from stallwatch.batch.attribution.bisection.diffs import MOST_FILES
from stallwatch.batch.attribution.bisection.result import CheckedState, Place
from stallwatch.batch.attribution.bisection.trials import Point
from stallwatch.batch.attribution.restoring.commands import lacks_program
from stallwatch.batch.attribution.restoring.restoration import Restoration
from stallwatch.batch.attribution.restoring.states import State
from stallwatch.batch.attribution.restoring.trees import differences
from stallwatch.batch.secrets import without_secrets
from stallwatch.monitor.operations import read_test_run

_PASSED = re.compile(r"(?<![\w.])(\d{1,9}) (?:tests? )?pass(?:ed|ing)\b")
_RAN = re.compile(r"^Ran (\d{1,9}) tests? in", re.MULTILINE)


@dataclass(frozen=True)
class Seen:
    """A state on which the check has run."""

    point: Point
    checked: CheckedState
    changed: list[str]

    @property
    def has_passed(self) -> bool:
        return self.point.trials.passes > 0

    @property
    def output(self) -> str:
        """That of a run that failed, if any did. It is not redacted."""
        return min(self.point.trials.runs, key=lambda run: run.outcome).output.decode(errors="replace")


class Reading:
    """The checked states of one session, in order."""

    def __init__(self, restoration: Restoration, points: list[Point], test: str, is_complete: bool) -> None:
        self._restoration = restoration
        self._points = points
        self._test = test
        self._is_complete = is_complete
        before = [points[0], *points]
        self.seen = [
            self._seen(point, earlier) for point, earlier in zip(points, before, strict=False) if point.trials.runs
        ]
        good = [place for place, seen in enumerate(self.seen) if seen.has_passed]
        self.last_good = self.seen[good[-1]] if good else None
        self.failing = self.seen[good[-1] + 1 :] if good else []
        """The states since the last pass."""

    @property
    def last_good_step(self) -> int | None:
        """The last step before the break after which the files passed, whether or not it changed any."""
        passed = [seen for seen in self.seen if seen.has_passed and seen.checked.sure]
        if not passed:
            return None
        latest = (
            _step_before(self.failing[0].checked) if self.failing else len(self._restoration.origin.trajectory.steps)
        )
        # A sub-agent may pass through a good state on its way to a bad one, and both count to one step.
        good = ([seen for seen in passed if seen.checked.step <= latest] or passed)[-1]
        following = next((after for point, after in pairwise(self._points) if point is good.point), None)
        if following:
            latest = min(latest, _step_before(self._place(following.state)))
        return max(latest, good.checked.step)

    @property
    def best(self) -> Seen | None:
        """The last that passed, or else the last with the most tests passed. None if they are all alike."""
        sure = [seen for seen in self.seen if seen.checked.sure]
        if passed := [seen for seen in sure if seen.has_passed]:
            return passed[-1]
        scores = [(seen.checked.outcome, seen.checked.tests_passed or 0) for seen in sure]
        if len(set(scores)) < 2:
            return None
        return [seen for seen, score in zip(sure, scores, strict=True) if score == max(scores)][-1]

    @property
    def objection(self) -> str | None:
        """Why what the check has shown may not hold for the real files, in words that follow "but"."""
        if not self._is_complete:
            return "the time ran out before that was confirmed"
        for seen in [self.last_good, *self.failing] if self.last_good else self.seen:
            for obstacle in seen.point.obstacles:
                what = obstacle.call.place.name if obstacle.call else "a file that the check reads"
                return f"{what} could not be restored ({without_secrets(obstacle.why)})"
            if not seen.checked.sure:
                return "the check lacks a package there, and the sandbox could not install what the agent did"
        since = self.failing[0].point.state.before if self.failing else len(self._restoration.origin.calls) + 1
        for state in self._restoration.states:
            if state.call and state.before >= since and self._test in state.fails_only_here:
                return f"in the log the same check passed at {state.call.place.name}"
        return None

    def _seen(self, point: Point, earlier: Point) -> Seen:
        trials = point.trials
        outputs = [run.output.decode(errors="replace") for run in trials.runs]
        lacks_package = point.state.lacks_packages and not trials.passes and lacks_program(outputs[0])
        changed = self._restoration.turns.without_ignored(differences(earlier.state.tree, point.state.tree))
        checked = CheckedState(
            **self._place(point.state).model_dump(),
            outcome=round(fmean(run.outcome for run in trials.runs), 3),
            runs=len(trials.runs),
            sure=not (point.obstacles or lacks_package),
            tests_passed=tests_passed(outputs[0]),
            timed_out=trials.hangs,
            files=without_secrets(changed[:MOST_FILES]),
        )
        return Seen(point, checked, changed)

    def _place(self, state: State) -> Place:
        if state.call:
            return state.call.place
        calls = self._restoration.origin.calls
        own = [call.step for call in calls if not call.is_by_helper]
        done = [call.step for call in calls[: state.before] if not call.is_by_helper]
        step = done[-1] if done else (own[0] - 1 if own else 0)
        return Place(step=step, by_person=state is not self._restoration.states[0])


def _step_before(change: Place) -> int:
    return change.step if change.by_person else change.step - 1


def tests_passed(output: str) -> int | None:
    r"""A count of failures would not do: one error can stand for a whole file of tests that did not run.

    >>> tests_passed("2 failed, 5 passed in 0.1s"), tests_passed("Ran 7 tests in 0.1s\n\nFAILED (failures=2)")
    (5, 5)
    """
    run = read_test_run(output, None)
    if run is None:
        return None
    if counts := _PASSED.findall(output):
        return sum(map(int, counts))
    if ran := _RAN.findall(output):
        return max(0, sum(map(int, ran)) - (run.failures or 0))
    return 0 if run.failures else None
