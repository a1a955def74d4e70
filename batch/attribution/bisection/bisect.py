"""Bisects one session: restores it, runs the trials, and puts into words what they have shown."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from stallwatch.batch.attribution.bisection import private
from stallwatch.batch.attribution.bisection.diffs import MOST_FILES, Differ
from stallwatch.batch.attribution.bisection.reading import Reading, Seen
from stallwatch.batch.attribution.bisection.result import Bisection, Change, Quotes, Unrestored
from stallwatch.batch.attribution.bisection.trials import REPEATS, Tester
from stallwatch.batch.attribution.restoring.commands import lacks_program
from stallwatch.batch.attribution.restoring.origin import Origin
from stallwatch.batch.attribution.restoring.restoration import Restoration, restore
from stallwatch.batch.attribution.restoring.states import State
from stallwatch.batch.attribution.restoring.trees import differences
from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.batch.secrets import without_secrets
from stallwatch.monitor import events
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.operations import interpret
from stallwatch.monitor.operations.catalogue import is_test_script, program_name
from stallwatch.monitor.steps.results import parse_result
from stallwatch.monitor.text import counted, excerpt

QUOTED = 100  # characters of a call


@dataclass(frozen=True)
class Effort:
    """How long a bisection may take."""

    seconds: float | None = None
    """For all of it."""
    seconds_each: float | None = None
    """For one command, and for one run of the check."""
    repeats: int = REPEATS


def bisect(
    origin: Origin, setup: Setup, effort: Effort, progress: Callable[[float], None] = lambda share: None
) -> tuple[Bisection, Quotes]:
    """It blocks. The patches are kept in `setup.snapshots`. Raises UserError if the check cannot run at all."""
    return asyncio.run(_bisect(origin, setup, effort, progress))


async def _bisect(
    origin: Origin, setup: Setup, effort: Effort, progress: Callable[[float], None]
) -> tuple[Bisection, Quotes]:
    deadline = time.monotonic() + (effort.seconds or math.inf)

    def on_call(done: int) -> None:
        if time.monotonic() > deadline:
            raise UserError("The time ran out while the session's commands were being run again.")
        progress(done / len(origin.calls) / 4)

    async with restore(origin, setup, effort.seconds_each, on_call) as restoration:
        tester = Tester(restoration, setup, effort.seconds_each, effort.repeats)
        is_complete = await tester.run(deadline, lambda done: progress(0.25 + 0.7 * done / len(tester.points)))
        reading = Reading(restoration, tester.points, setup.test or "", is_complete)
        if not reading.seen:
            raise UserError("The time ran out before the check could run.")
        if all(run.cannot_run for seen in reading.seen for run in seen.point.trials.runs):
            said = _headline(setup, reading.seen[0])
            raise UserError(f"--test cannot run in the sandbox ({said}); --mount adds what it needs.")
        return _Reporter(restoration, reading, setup, is_complete).report()


class _Reporter:
    """Makes the result, while the restored files are still there."""

    def __init__(self, restoration: Restoration, reading: Reading, setup: Setup, is_complete: bool) -> None:
        self._restoration = restoration
        self._reading = reading
        self._setup = setup
        self._is_complete = is_complete
        self._differ = Differ(restoration.folder, restoration.blobs)

    def report(self) -> tuple[Bisection, Quotes]:
        origin = self._restoration.origin
        reading = self._reading
        unrestored = [
            Unrestored(**call.place.model_dump(), why=without_secrets(why))
            for call, why in self._restoration.diverged
            if call
        ]
        result = Bisection(
            session=origin.trajectory.session,
            last_good=reading.last_good_step,
            checks=[seen.checked for seen in reading.seen if seen.changed or not seen.checked.by_person],
            diverged=sorted({one.step for one in unrestored}),
            unrestored=sorted(unrestored, key=lambda one: one.step),
            flaky=sorted({seen.checked.step for seen in reading.seen if seen.point.trials.is_flaky}),
            test=without_secrets(self._setup.test),
            start=without_secrets(origin.description),
            best=reading.best.checked if reading.best else None,
        )
        quotes = Quotes()
        self._name_the_change(result, quotes)
        result.verdict = self._verdict(result)
        result.warnings = [*origin.warnings, *dict.fromkeys(self._restoration.turns.warnings), *self._warnings(result)]
        if self._setup.snapshots:
            quotes = private.keep(self._setup.snapshots, result.session, quotes, *self._patches())
        return result, quotes

    def _name_the_change(self, result: Bisection, quotes: Quotes) -> None:
        reading = self._reading
        first = reading.failing[0] if reading.failing else None
        if not reading.seen[-1].has_passed:
            quotes.check_said = _headline(self._setup, first or reading.seen[-1]) or None
        call = first.point.state.call if first else None
        if not (first and call and reading.last_good):
            return
        if reading.objection:
            result.suspect = call.step
        else:
            result.broke = call.step
        before, after = reading.last_good.point.state.tree, first.point.state.tree
        paths = first.changed[:MOST_FILES]
        action = excerpt(call.logged.call.summary, QUOTED)
        result.change = Change(
            **call.place.model_dump(), action=action, files=self._differ.counts(before, after, paths)
        )
        quotes.diff = self._differ.shown(before, after, paths) or None

    def _verdict(self, result: Bisection) -> str:
        reading = self._reading
        last = reading.seen[-1]
        states = counted(len(result.checks), "state")
        if reading.last_good is None:
            because = f"but {reading.objection}" if reading.objection else "so no step broke it"
            return f"The check never passes, on {states} from the start on, {because}."
        if not reading.failing:
            if not self._is_complete and last.point.state.before < self._restoration.states[-1].before:
                return "The time ran out before the check could run on the last state."
            trials = last.point.trials
            how = f" in {trials.passes} of {len(trials.runs)} runs" if trials.is_flaky else ""
            if reading.objection and not last.checked.sure:
                return f"The check passes at the end{how}, but {reading.objection}. So no step is named."
            return f"The check passes at the end{how}, so no step broke it for good."
        where = reading.failing[0].checked.name + (f", `{result.change.action}`," if result.change else "")
        if reading.objection:
            return (
                f"In the restored files the check fails from {where} on, but {reading.objection}. So no step is named."
            )
        if result.change is None:
            files = ", ".join(reading.failing[0].checked.files[:3])
            return f"No step broke the check. It failed for good after {where}, as between two turns: {files}."
        return f"After {where} the check failed for good. It passed just before."

    def _warnings(self, result: Bisection) -> Iterator[str]:
        reading = self._reading
        if not self._is_complete:
            yield "The time ran out, so not every state was checked as often as it should be."
        if not reading.last_good and all(lacks_program(seen.output) for seen in reading.seen):
            yield "The check lacks a program or a module in the sandbox; --mount or --image adds what it needs."
        if result.flaky:
            yield "The check is flaky: it both passed and failed on the same files. So it was run more often."
        breaks = [after for before, after in pairwise(reading.seen) if before.has_passed and not after.has_passed]
        mended = [seen for seen in breaks if not any(seen is one for one in reading.failing)]
        if mended and not result.flaky:
            yield f"The check also broke {' and '.join(seen.checked.when for seen in mended[:5])}, and was mended."
        if any(seen.checked.timed_out for seen in reading.seen):
            yield "Where the check did not end in time, it counts as failed; --timeout gives it longer."
        if reading.best and not self._setup.protect and not self._setup.benchmark:
            start, best = self._restoration.states[0], reading.best.point.state
            changed = [path for path in differences(start.tree, best.tree) if path in start.tree]
            if tests := [path for path in changed if is_test_script(program_name(path))]:
                names = without_secrets(", ".join(tests[:3]))
                yield f"The best state has changed tests ({names}); with --protect, those of the start are used."
        if reading.best and (unknown := {**reading.best.point.state.unknown, **self._restoration.states[-1].unknown}):
            yield f"The patches leave out what could not be restored: {without_secrets(', '.join([*unknown][:5]))}."

    def _patches(self) -> tuple[bytes, bytes]:
        """To the best state from the start, and from the end."""
        if not self._reading.best:
            return b"", b""
        best = self._reading.best.point.state
        start, *_ = self._restoration.states
        return self._patch(start, best), self._patch(self._restoration.states[-1], best)

    def _patch(self, before: State, after: State) -> bytes:
        paths = self._restoration.turns.without_ignored(differences(before.tree, after.tree))
        known = [path for path in paths if path not in before.unknown and path not in after.unknown]
        return self._differ.patch(before.tree, after.tree, known)


def _headline(setup: Setup, seen: Seen) -> str:
    """The line that says most of the check's output, redacted."""
    result = events.Result.model_construct(output=without_secrets(seen.output), status="error")
    return parse_result(result, interpret("bash", {"command": setup.test})).headline
