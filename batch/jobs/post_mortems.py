"""A report for each completed session that got stuck."""

from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.stored import stored_replays, with_helpers
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.notes import MOST, Note, completed_sessions
from stallwatch.streams.store.reports import Draft, list_reports

AT_ONCE = 50  # reports


def run(context: Context) -> JobResult:
    journal, notes, reports = context.journal, [], list[Draft]()
    news = completed_sessions(journal.database, news_to=context.job)
    for summary, seq, _ in reversed(news):
        if len(reports) == AT_ONCE:
            break
        notes.append(Note(summary.session, seq))
        if summary.alert_count and _needs_one(journal, summary.session):
            with context.isolating(summary.session):
                reports += post_mortem(journal, summary.session)
    return JobResult(reports=reports, notes=notes, more=len(notes) < len(news) or len(news) == MOST)


def post_mortem(journal: Journal, session: str) -> list[Draft]:
    """Nothing if the session is gone."""
    from stallwatch.dashboards.reports import session_page
    from stallwatch.dashboards.reports.postmortem import post_mortems

    if not (runs := with_helpers(journal, session)):
        return []
    replays, episodes = stored_replays(journal, runs), post_mortems(runs[0])
    told = [episodes[0].why, episodes[0].ended] if episodes else []
    told += [replays[session].verdict] if session in replays else []
    summary = {
        "text": " ".join(told) or "Its alerts were marked as wrong.",
        "episodes": [episode.model_dump(mode="json") for episode in episodes],
    }
    page = session_page(runs[0], replays, runs[1:])
    return [Draft("post-mortem", session, f"Post-mortem of {session}", summary, page, session)]


def _needs_one(journal: Journal, session: str) -> bool:
    """One that was written before its alert was marked as wrong is corrected."""
    record = journal.record(session)
    stuck = [alert for alert in record.alerts if alert.kind == "stuck"] if record else []
    return any(alert.label is not False for alert in stuck) or bool(
        stuck and list_reports(journal.database, "post-mortem", session)
    )
