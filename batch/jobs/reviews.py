"""Compares two selections of sessions, with a review of their runs side by side."""

from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial

from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.selection import Selection
from stallwatch.batch.runs.stored import stored_runs, with_text
from stallwatch.dashboards.wording.tables import moment
from stallwatch.monitor.text import digest
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.notes import completed_sessions
from stallwatch.streams.store.reports import Draft

MOST = 500  # of a side's sessions, the newest


def run(context: Context) -> JobResult:
    """The same sessions are not paid for twice, unless the model failed."""
    journal, wanted, now = context.journal, context.settings.review, datetime.fromtimestamp(context.now, UTC)
    assert wanted
    completed = [one for one in completed_sessions(journal.database) if one.summary.steps and not one.summary.parent]
    sides = [
        [one for one in completed if fits(one.summary)][-MOST:]
        for fits in (Selection(wanted.a, now), Selection(wanted.b, now))
    ]
    mark = digest(wanted.model_dump_json(), *(str([(one.summary.session, one.seq) for one in side]) for side in sides))
    if not all(sides) or mark == context.memory.get("mark"):
        return JobResult(context.memory)
    from stallwatch.batch.compare import compare
    from stallwatch.batch.models import Endpoint, ModelClient
    from stallwatch.batch.reviews.judge import Judge
    from stallwatch.batch.reviews.reviewing import paired, side_by_side
    from stallwatch.dashboards.reports import comparison_page
    from stallwatch.dashboards.wording import comparison as wording

    a, b = (list(stored_runs(journal, (one.summary.session for one in side))) for side in sides)
    comparison = compare(a, b, (wanted.a, wanted.b))
    with ExitStack() as stack:
        endpoint = Endpoint.find(wanted.judge, wanted.judge_url) if wanted.judge else None
        model = endpoint and stack.enter_context(ModelClient(endpoint, context.settings.prices))
        judge = Judge(model, wanted.room) if model else None
        comparison.review = side_by_side(paired(a, b), judge, wanted.most, partial(with_text, journal))
    title, fault = f"Review of {moment(now)}", judge.fault if judge else None
    about = comparison.model_dump(mode="json", exclude={"review": {"pairs"}})
    summary = {"text": " ".join(wording.verdicts(comparison)), **about}
    report = Draft("review", mark, title, summary, comparison_page(title, comparison))
    return JobResult({} if fault else {"mark": mark}, reports=[report], fault=fault)
