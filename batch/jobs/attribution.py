"""Replays the failed or stuck sessions that are most worth it, as many a day as the settings allow."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from stallwatch.batch.attribution.aim import Aim
from stallwatch.batch.attribution.diagnosis import Diagnosis, went_wrong
from stallwatch.batch.jobs import DAY, MINUTE, Bisecting, Replaying
from stallwatch.batch.jobs.bisection import bisect_stored, prepared
from stallwatch.batch.jobs.context import Context
from stallwatch.batch.jobs.post_mortems import post_mortem
from stallwatch.batch.models import AccountError
from stallwatch.batch.runs.selection import Selection
from stallwatch.batch.runs.stored import stored_bisection, with_helpers
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.record import Summary
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.notes import Note, Stored, completed_sessions
from stallwatch.streams.store.replays import ReplayStore

if TYPE_CHECKING:
    from stallwatch.batch.attribution.budget import ReplayBudget
    from stallwatch.batch.runs.trajectory import Trajectory
    from stallwatch.monitor.sources.prices import Price

MOST_CANDIDATES = 200  # that one run looks at, since each must be read whole


class _Attempt(NamedTuple):
    time: float
    fault: str | None


class _Unfunded(UserError):
    """The settings do not allow enough to be spent, so nothing was."""

    def __init__(self, message: str, is_of_session: bool = False) -> None:
        super().__init__(message)
        self.is_of_session = is_of_session
        """Whether they might do for another session."""


def run(context: Context) -> JobResult:
    """An attempt that fails may have cost money too, so it counts, and its session is not tried again."""
    replay = context.settings.replay
    assert replay
    remembered = [_Attempt(*fields) for fields in context.memory.get("attempts", [])]
    attempts = [attempt for attempt in remembered if attempt.time > context.now - DAY]
    memory = {"attempts": attempts}
    last_fault = attempts[-1].fault if attempts else None
    if len(attempts) >= replay.sessions_a_day:
        return JobResult(memory, notes=[], fault=last_fault)
    if replay.max_usd is None and _is_built_in(replay):
        return JobResult(memory, fault="A built-in runner spends nothing without a cap; set `max_usd` under [replay].")
    notes = []
    for summary, seq, _ in candidates(context, replay.where)[:MOST_CANDIDATES]:
        session = summary.session
        try:
            was_replayed = _attribute(context, session, replay)
        except Unavailable:
            raise
        except _Unfunded as error:  # the session stays a candidate, for when the settings have been mended
            last_fault = f"Session {session}: {error}"
            if error.is_of_session:
                continue
            break
        except UserError as error:
            last_fault = f"Session {session}: {error}"
            attempts.append(_Attempt(context.now, last_fault))
            if not isinstance(error, AccountError):  # else it is resumed once the account works again
                notes.append(Note(session, seq))
            break
        notes.append(Note(session, seq))
        if was_replayed:
            attempts.append(_Attempt(context.now, None))
            more = len(attempts) < replay.sessions_a_day
            reports = post_mortem(context.journal, context.reporter, session, context.teams.values())
            return JobResult(memory, [], reports, notes, more)
    return JobResult(memory, notes=notes, fault=last_fault)


def candidates(context: Context, where: str) -> list[Stored]:
    """The best first. Where every replay fails no step can stand out, so a task that has been solved counts most."""
    database = context.journal.database
    selected = Selection(where, datetime.fromtimestamp(context.now, UTC))
    store = ReplayStore(database)
    summaries = [stored.summary for stored in completed_sessions(database)]
    passes = [summary for summary in summaries if summary.outcome == "pass" and summary.task]
    solved = {summary.task for summary in passes}
    solved_by = {(summary.task, summary.config) for summary in passes}

    def is_candidate(summary: Summary) -> bool:
        may_have_failed = summary.outcome == "fail" or (summary.outcome is None and summary.alert_count > 0)
        is_a_run = summary.steps > 0 and not summary.parent
        return may_have_failed and is_a_run and selected(summary) and not store.attribution(summary.session)

    def worth(stored: Stored) -> tuple[bool, bool, bool, bool, int]:
        failed = stored.summary
        is_solvable = (failed.task, failed.config) in solved_by, failed.task in solved
        return *is_solvable, failed.outcome == "fail", failed.alert_count > 0, -failed.steps

    news = completed_sessions(database, news_to=context.job)
    return sorted((stored for stored in news if is_candidate(stored.summary)), key=worth, reverse=True)


def _attribute(context: Context, session: str, replay: Replaying) -> bool:
    """False if the runner cannot restore this session, which costs nothing."""
    from stallwatch.batch.attribution.runners import NotReplayable, runner_for
    from stallwatch.batch.attribution.stored import attribute_stored

    family = with_helpers(context.journal, session)
    if not family or not went_wrong(family[0]):
        return False  # retention has taken it, or its alerts were of no stuck agent
    try:
        logged, setup = prepared(context, family, replay)
        setup = replace(setup, model=replay.model, model_url=replay.model_url)
        is_built_in = _is_built_in(replay)
        bisection = stored_bisection(context.journal, session)
        if bisection is None and is_built_in and setup.test:
            bisection = bisect_stored(context, logged, setup, Bisecting.model_fields["max_minutes"].default)
        leads = replace(Diagnosis.of_runs(family[0], family[1:]), bisection=bisection).leads
        aim = Aim.of(logged, leads, is_resumed=is_built_in)
        # No settings are at fault for a session that cannot be replayed.
        runner_for(logged, replay.runner, replace(setup, turn=aim.turn))
        budget = _budget(logged, replay, context.settings.prices, aim)
        attribute_stored(logged, ReplayStore(context.journal.database), replay.runner, budget, setup)
    except NotReplayable as error:
        print(error)
        return False
    return True


def _budget(logged: Trajectory, replay: Replaying, prices: Mapping[str, Price], aim: Aim) -> ReplayBudget:
    """Raises _Unfunded if it would be wasted, or could not be kept."""
    from stallwatch.batch.attribution.budget import ReplayBudget, shortfalls, unpriced_model

    is_built_in = _is_built_in(replay)
    seconds = replay.max_minutes * MINUTE
    budget = ReplayBudget(
        replay.budget, seconds, replay.max_usd, replay.jobs, prices=prices, model=replay.model, aim=aim
    )
    if least := shortfalls(logged, budget, is_built_in):
        settings = " and ".join(f"`{name} = {value:.10g}`" for name, value in least.items())
        raise _Unfunded(f"To confirm anything, [replay] needs at least {settings}.", "budget" not in least)
    if is_built_in and (model := unpriced_model(logged, budget)):
        raise _Unfunded(f"`max_usd` cannot hold until {model} has a price under `prices`.", replay.model is None)
    return budget


def _is_built_in(replay: Replaying) -> bool:
    from stallwatch.batch.attribution.runners import BUILT_IN

    return replay.runner in BUILT_IN
