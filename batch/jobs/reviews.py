"""Compares two selections of sessions, with a review of their runs side by side."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from stallwatch.batch.jobs import Reviewing
from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.selection import Selection
from stallwatch.batch.runs.stored import stored_runs, with_text
from stallwatch.monitor.text import digest
from stallwatch.streams.store.jobs import JobResult
from stallwatch.streams.store.notes import Stored, completed_sessions

if TYPE_CHECKING:
    from stallwatch.batch.compare import Comparison

MOST = 500  # of a side's sessions, the newest


def run(context: Context) -> JobResult:
    """The same sessions are not paid for twice, unless the model failed."""
    wanted = context.settings.review
    assert wanted
    now = datetime.fromtimestamp(context.now, UTC)
    completed = completed_sessions(context.journal.database)
    sides = [_side(completed, Selection(selection, now)) for selection in (wanted.a, wanted.b)]
    versions = [str([(one.summary.session, one.seq) for one in side]) for side in sides]
    mark = digest(wanted.model_dump_json(), *versions)
    if not all(sides) or mark == context.memory.get("mark"):
        return JobResult(context.memory)
    comparison, fault = _review(context, wanted, sides)
    report = context.reporter.review(mark, context.now, comparison)
    return JobResult({} if fault else {"mark": mark}, reports=[report], fault=fault)


def _side(completed: Sequence[Stored], selected: Selection) -> list[Stored]:
    return [one for one in completed if one.summary.steps and not one.summary.parent and selected(one.summary)][-MOST:]


def _review(context: Context, wanted: Reviewing, sides: list[list[Stored]]) -> tuple["Comparison", str | None]:
    """The comparison with its review, and why the model failed, if it did."""
    from stallwatch.batch.compare import compare
    from stallwatch.batch.models import Endpoint, ModelClient
    from stallwatch.batch.reviews.judge import Judge
    from stallwatch.batch.reviews.reviewing import paired, side_by_side

    journal = context.journal
    a, b = (list(stored_runs(journal, (one.summary.session for one in side))) for side in sides)
    comparison = compare(a, b, (wanted.a, wanted.b))
    judge = None
    with ExitStack() as stack:
        if wanted.judge:
            model = ModelClient(Endpoint.find(wanted.judge, wanted.judge_url), context.settings.prices)
            judge = Judge(stack.enter_context(model), wanted.room)
        comparison.review = side_by_side(paired(a, b), judge, wanted.most, partial(with_text, journal))
    return comparison, judge.fault if judge else None
