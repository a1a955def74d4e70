"""Stores the brief of the time since the last one, and sends it to the `notify` addresses. Each team also gets a brief
of its own sessions alone, which goes to its own addresses.

That takes two runs, so that nothing is sent which was not stored. A destination that fails is tried again by further
runs, and the others are not.

With a period of whole days, it runs at `digest_at`. Its first run comes at any hour. That one stores a brief to look
at, sends nothing, and leaves its sessions to the first morning's.
"""

from dataclasses import replace
from datetime import datetime, time, timedelta

from pydantic import BaseModel

from stallwatch.batch.brief import Brief, Period, make_brief
from stallwatch.batch.jobs import DAY, MINUTE
from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.stored import Recaps, briefed
from stallwatch.monitor.teams import Binding
from stallwatch.streams.store.activity import active_sessions
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.notes import Note
from stallwatch.streams.store.reports import Draft, get_report

MOST = 2000  # sessions
ATTEMPTS = 8  # to send it, over about an hour
FIRST_WAIT = MINUTE / 2


class _Memory(BaseModel):
    covered: float | None = None
    """The end of the last brief."""
    due: float | None = None
    """The time of the next."""
    unsent: str | None = None
    """The ids of its reports, with spaces between."""
    settled: list[str] = []
    attempts: int = 0


def run(context: Context) -> JobResult:
    memory = _Memory(**context.memory)
    if memory.unsent:
        return _send(context, memory, memory.unsent.split())
    every = context.settings.schedule.digest
    is_daily = every % DAY == 0
    is_early = is_daily and not context.is_on_demand and context.now < (memory.due or float("inf"))
    if is_early and memory.due:
        return JobResult(memory.model_dump(), due=memory.due)
    reports, notes = _reports(context, memory.covered or context.now - max(every, DAY))
    days = 1 if is_early else round(every / DAY)
    due = next_time(context.settings.digest_at, context.now, days) if is_daily else context.now + every
    if is_early:
        return JobResult(_Memory(covered=memory.covered, due=due).model_dump(), reports=reports, due=due)
    unsent = " ".join(report.id for report in reports) if reports and context.sender else None
    memory = _Memory(covered=context.now, due=due, unsent=unsent)
    return JobResult(memory.model_dump(), reports=reports, notes=notes, more=unsent is not None, due=due)


def next_time(at: time, now: float, days: int) -> float:
    """The `days`th time after `now` that the clock shows `at`."""
    today = datetime.combine(datetime.fromtimestamp(now, at.tzinfo).date(), at)
    if today.timestamp() > now:
        days -= 1
    return (today + timedelta(days=days)).timestamp()


def _reports(context: Context, since: float) -> tuple[list[Draft], list[Note]]:
    recaps: Recaps = {}
    brief, notes = _brief(context, context.journal, since, recaps)
    reports = [context.reporter.digest(brief)] if brief.sessions else []
    for team, binding in context.teams.items():
        brief, more_notes = _brief(context, context.journal.within(binding), since, recaps)
        notes = list({note.session: note for note in (*notes, *more_notes)}.values())
        if brief.sessions:
            reports.append(_for_team(context.reporter.digest(brief), team, binding))
    return reports, notes


def _for_team(draft: Draft, team: str, binding: Binding) -> Draft:
    summary = {**draft.summary, "team": team}
    return replace(draft, key=f"{draft.key} {team}", title=f"{draft.title}, {team}", summary=summary, audience=binding)


def _brief(context: Context, journal: Journal, since: float, recaps: Recaps) -> tuple[Brief, list[Note]]:
    """It also covers old sessions that no digest has had, such as the logs that a new connection finds."""
    period = Period.daily(context.now, since)
    active = active_sessions(journal.database, period.before or 0, MOST, context.job)
    is_limited = len(active) == MOST
    active = [one for one in active if one.summary.tags.get("demo") != "true"]  # nobody is to be told of those
    recent = {one.root for one in active if one.active >= since}
    late = {one.summary.session for one in active if one.is_unknown and one.root not in recent}
    sessions = []
    for one in active:
        with context.isolating(one.summary.session):
            sessions.append(briefed(journal, one, recaps))
    # Reading may take minutes, in which a person may delete a session.
    active = [one for one in active if journal.root_of(one.summary.session)]
    kept = {one.summary.session for one in active}
    brief = make_brief((one for one in sessions if one.summary.session in kept), period, late)
    brief.limited_to = MOST if is_limited else None
    return brief, [Note(one.summary.session, one.seq) for one in active if one.is_unknown]


def _send(context: Context, memory: _Memory, report_ids: list[str]) -> JobResult:
    settled = memory.settled
    deliveries = []
    for id in report_ids:
        stored = get_report(context.journal.database, id)  # it goes when a session that it names is deleted
        if stored and context.sender:
            deliveries.append(context.sender.send(stored[0], settled))
            settled = deliveries[-1].settled
    fault = " ".join(delivery.fault for delivery in deliveries if delivery.fault) or None
    attempts = memory.attempts + 1
    if all(delivery.is_over for delivery in deliveries) or attempts == ATTEMPTS:
        return JobResult(_Memory(covered=memory.covered, due=memory.due).model_dump(), fault=fault, due=memory.due)
    waiting = memory.model_copy(update={"settled": settled, "attempts": attempts})
    return JobResult(waiting.model_dump(), fault=fault, due=context.now + FIRST_WAIT * 2**memory.attempts)
