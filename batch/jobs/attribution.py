"""Replays the failed sessions that are most worth it, as many a day as the settings allow."""

from datetime import UTC, datetime

from stallwatch.batch.jobs import DAY, MINUTE, Replaying
from stallwatch.batch.jobs.context import Context
from stallwatch.batch.jobs.post_mortems import post_mortem
from stallwatch.batch.selection import Selection
from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.database import Unavailable
from stallwatch.streams.store.jobs import Outcome
from stallwatch.streams.store.notes import Note, Stored, completed_sessions
from stallwatch.streams.store.replays import ReplayStore


def run(context: Context) -> Outcome:
    """An attempt that fails may have cost money too, so it counts, and its session is not tried again."""
    journal, replay = context.journal, context.settings.replay
    assert replay
    attempts = [(time, fault) for time, fault in context.memory.get("attempts", []) if time > context.now - DAY]
    notes, reports, more = [], [], False
    for summary, seq, _ in candidates(context, replay.where) if len(attempts) < replay.sessions_a_day else ():
        notes.append(Note(summary.session, seq))
        try:
            if not _attribute(context, summary.session, replay):
                continue
            reports, fault = post_mortem(journal, summary.session), None
        except Unavailable:
            raise
        except UserError as error:
            fault = f"Session {summary.session}: {error}"
        attempts.append((context.now, fault))
        more = not fault and len(attempts) < replay.sessions_a_day
        break
    return Outcome({"attempts": attempts}, [], reports, notes, more, fault=attempts[-1][1] if attempts else None)


def candidates(context: Context, where: str) -> list[Stored]:
    """The best first. Where every replay fails no step can stand out, so a task that has been solved counts most."""
    database, selected = context.journal.database, Selection(where, datetime.fromtimestamp(context.now, UTC))
    passes = [stored.summary for stored in completed_sessions(database) if stored.summary.outcome == "pass"]
    by_any, by_config = {s.task for s in passes if s.task}, {(s.task, s.config) for s in passes if s.task}
    store = ReplayStore(database)

    def worth(stored: Stored) -> tuple[bool, bool, bool, int]:
        failed = stored.summary
        return (failed.task, failed.config) in by_config, failed.task in by_any, failed.alert_count > 0, -failed.steps

    failures = (
        stored
        for stored in completed_sessions(database, news_to=context.job)
        if (s := stored.summary).outcome == "fail" and s.steps and not s.parent and selected(s)
    )
    return sorted((s for s in failures if not store.attribution(s.summary.session)), key=worth, reverse=True)


def _attribute(context: Context, session: str, replay: Replaying) -> bool:
    """False if the runner cannot restore this session, which costs nothing."""
    from stallwatch.batch.scae.budget import Budget
    from stallwatch.batch.scae.runners import NotReplayable, Setup
    from stallwatch.batch.scae.stored import attribute_stored

    journal, budget = context.journal, Budget(replay.budget, replay.max_minutes * MINUTE, replay.max_usd, replay.jobs)
    setup = Setup(**replay.model_dump(include={"test", "model", "model_url", "image"}), prices=context.settings.prices)
    try:
        attribute_stored(list(journal.events(session)), ReplayStore(journal.database), replay.runner, budget, setup)
    except NotReplayable as error:
        print(error)
        return False
    return True
