"""A report for each completed session that got stuck."""

from collections.abc import Iterable

from stallwatch.batch.jobs.context import Context
from stallwatch.batch.jobs.reporter import Reporter
from stallwatch.batch.runs.stored import stored_bisection, stored_replays, with_helpers
from stallwatch.monitor.teams import TEAM, Binding, binding_of
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.notes import MOST, Note, completed_sessions
from stallwatch.streams.store.reports import Draft, list_reports
from stallwatch.streams.store.tokens import issued

AT_ONCE = 50  # reports


def run(context: Context) -> JobResult:
    journal = context.journal
    notes = []
    reports: list[Draft] = []
    news = completed_sessions(journal.database, news_to=context.job)
    for summary, seq, _ in reversed(news):
        if len(reports) == AT_ONCE:
            break
        notes.append(Note(summary.session, seq))
        if summary.alert_count and _needs_one(journal, summary.session):
            with context.isolating(summary.session):
                reports += post_mortem(journal, context.reporter, summary.session, context.teams.values())
    return JobResult(reports=reports, notes=notes, more=len(notes) < len(news) or len(news) == MOST)


def post_mortem(journal: Journal, reporter: Reporter, session: str, teams: Iterable[Binding] = ()) -> list[Draft]:
    """Gives nothing if the session is gone. Its team reads the report, so another team's sub-agents are left out."""
    family = with_helpers(journal.within(_team_of(journal, session, teams)), session)
    if not family:
        return []
    own, *sub_agents = family
    return [reporter.post_mortem(own, sub_agents, stored_replays(journal, family), stored_bisection(journal, session))]


def _team_of(journal: Journal, session: str, teams: Iterable[Binding]) -> Binding:
    """Those of its tags by which teams or tokens are told apart."""
    names = {TEAM}
    names.update(name for binding in teams for name, _ in binding)
    names.update(name for token in issued(journal.database) for name in token.tags)
    return binding_of({name: value for name, value in journal.tags([session])[session].items() if name in names})


def _needs_one(journal: Journal, session: str) -> bool:
    record = journal.record(session)
    stuck = [alert for alert in record.alerts if alert.kind == "stuck"] if record else []
    if not stuck:
        return False
    if any(alert.label is not False for alert in stuck):
        return True
    # One that was written before its alert was marked as wrong is corrected.
    return bool(list_reports(journal.database, "post-mortem", session))
