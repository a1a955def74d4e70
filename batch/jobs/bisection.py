"""Bisects each session that has gone wrong, where the settings give a check for it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from stallwatch.batch.attribution.diagnosis import went_wrong
from stallwatch.batch.jobs import MINUTE, Bisecting, Checking
from stallwatch.batch.jobs.context import Context
from stallwatch.batch.jobs.post_mortems import post_mortem
from stallwatch.batch.runs.originals import RememberingIntake
from stallwatch.batch.runs.run import Run
from stallwatch.batch.runs.selection import Selection
from stallwatch.batch.runs.stored import stored_family, with_helpers
from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.errors import Unavailable
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.notes import Note, completed_sessions
from stallwatch.streams.store.replays import ReplayStore

if TYPE_CHECKING:
    from stallwatch.batch.attribution.bisection.result import Bisection
    from stallwatch.batch.attribution.runners import Setup
    from stallwatch.batch.runs.trajectory import Trajectory

AT_ONCE = 200  # sessions that one run looks at, of which it bisects one


def run(context: Context) -> JobResult:
    """The newest first. A session is tried once, and again if it has gone on since."""
    now = datetime.fromtimestamp(context.now, UTC)
    rules = [(Selection(rule.where, now), rule) for rule in context.settings.bisecting()]
    # A session that no rule fits is not noted, so that a rule which is added later still gets it.
    news = [
        (summary, seq, rule)
        for summary, seq, _ in reversed(completed_sessions(context.journal.database, news_to=context.job))
        if summary.steps and not summary.parent
        if (rule := next((rule for selected, rule in rules if selected(summary)), None))
    ]
    notes = []
    for summary, seq, rule in news[:AT_ONCE]:
        notes.append(Note(summary.session, seq))
        with context.isolating(summary.session):
            try:
                was_bisected = _bisect(context, summary.session, rule)
            except Unavailable:
                raise
            except UserError as error:
                return JobResult(notes=notes, fault=f"Session {summary.session}: {error}")
            if was_bisected:
                reports = post_mortem(context.journal, context.reporter, summary.session, context.teams.values())
                return JobResult(reports=reports, notes=notes, more=len(notes) < len(news))
    return JobResult(notes=notes, more=len(notes) < len(news))


def prepared(context: Context, family: Sequence[Run], checking: Checking) -> tuple[Trajectory, Setup]:
    """What restoring a stored session takes. It is the first of its family."""
    from stallwatch.batch.attribution.runners import Setup
    from stallwatch.batch.attribution.runners.limits import Limits
    from stallwatch.batch.attribution.runners.tasks import with_task

    own, *helpers = family
    trajectory = stored_family(own, helpers, RememberingIntake(context.redaction_key.encode()))
    usual = Limits()
    limits = Limits(
        memory_gb=checking.max_memory or usual.memory_gb,
        processes=checking.max_processes or usual.processes,
        disk_gb=checking.max_disk or usual.disk_gb,
    )
    given = checking.model_dump(include={"test", "task", "protect", "mounts", "image"})
    setup = Setup(**given, limits=limits, prices=context.settings.prices, snapshots=context.snapshots)
    return trajectory, with_task(trajectory, setup)


def bisect_stored(context: Context, trajectory: Trajectory, setup: Setup, minutes: float) -> Bisection:
    """Keeps the result in the journal. Raises NotReplayable if the session cannot be restored on this machine."""
    from stallwatch.batch.attribution.bisection.bisect import Effort, bisect
    from stallwatch.batch.attribution.restoring.origin import Origin

    result, _ = bisect(Origin.of(trajectory, setup), setup, Effort(minutes * MINUTE))
    ReplayStore(context.journal.database).save_bisection(trajectory.session, result.model_dump_json())
    return result


def _bisect(context: Context, session: str, rule: Bisecting) -> bool:
    family = with_helpers(context.journal, session)
    if not family or not went_wrong(family[0]):
        return False
    from stallwatch.batch.attribution.runners import NotReplayable

    trajectory, setup = prepared(context, family, rule)
    if not setup.test:
        raise UserError("Its task has no check; set `test`.")
    try:
        bisect_stored(context, trajectory, setup, rule.max_minutes)
    except NotReplayable as error:  # as one from another machine is not, which is no fault of the job
        print(error)
        return False
    return True
