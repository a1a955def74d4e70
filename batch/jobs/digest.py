"""One report of the sessions that were completed since the last."""

from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.stored import stored_replays, stored_runs
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.notes import Note, completed_sessions

MOST = 2000  # sessions


def run(context: Context) -> JobResult:
    news = completed_sessions(context.journal.database, news_to=context.job)
    notes = [Note(new.summary.session, new.seq) for new in news]
    sessions = [new.summary.session for new in news if new.summary.steps or new.summary.outcome]
    if not sessions:
        return JobResult(notes=notes)
    runs = list(stored_runs(context.journal, sessions[-MOST:]))
    report = context.reporter.digest(context.now, runs, stored_replays(context.journal, runs), len(sessions))
    return JobResult(reports=[report], notes=notes)
