"""One report of the sessions that were completed since the last."""

from datetime import UTC, datetime

from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.stored import stored_replays, stored_runs
from stallwatch.dashboards.wording.tables import moment
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.notes import Note, completed_sessions
from stallwatch.streams.store.reports import Draft

MOST = 2000  # sessions


def run(context: Context) -> JobResult:
    news = completed_sessions(context.journal.database, news_to=context.job)
    notes = [Note(new.summary.session, new.seq) for new in news]
    sessions = [new.summary.session for new in news if new.summary.steps or new.summary.outcome]
    if not sessions:
        return JobResult(notes=notes)
    from stallwatch.dashboards.reports.group import group_page, headline

    runs = list(stored_runs(context.journal, sessions[-MOST:]))
    title = f"Digest of {moment(datetime.fromtimestamp(context.now, UTC))}"
    cut = f"These are the newest {MOST:,} of {len(sessions):,} sessions." if len(sessions) > MOST else ""
    page = group_page(title, runs, stored_replays(context.journal, runs), cut)
    summary = {"text": headline(runs), "sessions": len(runs)}
    return JobResult(reports=[Draft("digest", str(context.now), title, summary, page)], notes=notes)
