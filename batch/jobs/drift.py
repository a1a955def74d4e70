"""Traces the sessions that were completed, and looks in each config's latest runs for a change in how it works.

The runs are taken in the order of their start, and repeats of one task in a row count as one. It is drift if shuffled
orders seldom have as good a dividing point (compare/turning.py). The report is rewritten until enough runs have
followed the change, and those are then the new baseline.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel

from stallwatch.batch.jobs import DAY
from stallwatch.batch.jobs.context import Context
from stallwatch.batch.runs.run import Run
from stallwatch.batch.runs.stored import stored_runs, stored_trace
from stallwatch.batch.runs.traces import Trace
from stallwatch.monitor.text import digest
from stallwatch.streams.store.jobs import Gauge, JobResult
from stallwatch.streams.store.notes import Note, Stored, completed_sessions
from stallwatch.streams.store.reports import Draft

if TYPE_CHECKING:
    from stallwatch.batch.compare import Comparison

AT_ONCE = 200  # sessions traced in one run, which is all that a crash can lose
WINDOW = 200  # runs of a config
FEWEST_RUNS = 10  # below it the statistics are not even imported
SETTLED = 30  # runs after a change; they are then the new baseline
CONFIGS = 100  # the most recently active, which bounds the metrics' series
SHOWN_FOR = DAY


class _Series(BaseModel):
    """What is remembered of a config."""

    mark: str = ""
    """Of the runs that were last looked at."""
    baseline: tuple[float, str] | None = None
    """The start and the id of the first run after the last settled change."""
    report: str | None = None
    """The key of the report of a change that has not settled, which is rewritten as more runs come."""
    found: float | None = None
    p: float | None = None
    jsd: float | None = None
    noise_floor: float | None = None

    def since_baseline(self, runs: Sequence[Stored]) -> Sequence[Stored]:
        """The latest `WINDOW` of the runs since the last settled change."""
        began, first = self.baseline or (0, "")
        ids = [run.summary.session for run in runs]
        if first in ids:
            return runs[ids.index(first) :][-WINDOW:]
        return [run for run in runs if run.began >= began][-WINDOW:]


def run(context: Context) -> JobResult:
    journal = context.journal
    news = completed_sessions(journal.database, news_to=context.job)
    series = {config: _Series(**fields) for config, fields in context.memory.items()}
    traces = {}
    notes = []
    for new in news[:AT_ONCE]:
        session = new.summary.session
        traces[session] = _trace(context, new)
        notes.append(Note(session, new.seq, traces[session].model_dump_json()))
    reports: list[Draft] = []
    more = len(news) > AT_ONCE
    if not more:
        by_config = _by_config(completed_sessions(journal.database))
        series = {config: series.get(config, _Series()) for config in by_config}
        for config, one in series.items():
            reports += _look_for_drift(context, config, by_config[config], one, traces)
    memory = {config: one.model_dump() for config, one in series.items()}
    return JobResult(memory, list(_gauges(series, context.now)), reports, notes, more)


def _trace(context: Context, stored: Stored) -> Trace:
    with context.isolating(stored.summary.session):
        return stored_trace(context.journal, stored.summary.session)
    return Trace()


def _by_config(sessions: Sequence[Stored]) -> dict[str, list[Stored]]:
    by_config = defaultdict(list)
    for stored in sessions:
        summary = stored.summary
        if summary.config and (summary.steps or summary.outcome) and not summary.parent:
            by_config[summary.config].append(stored)
    latest_last = sorted(by_config, key=lambda config: by_config[config][-1].began)
    return {config: by_config[config] for config in latest_last[-CONFIGS:]}


def _look_for_drift(
    context: Context, config: str, stored: Sequence[Stored], series: _Series, traces: dict[str, Trace]
) -> list[Draft]:
    """Brings `series` up to date, and gives a report if there is drift. `traces` are those not yet stored."""
    window = {one.summary.session: one for one in series.since_baseline(stored)}
    mark = digest(*(f"{session} {one.seq}" for session, one in window.items()))
    if mark == series.mark or len(window) < FEWEST_RUNS:
        return []
    from stallwatch.batch.compare.turning import likeliest_turn

    runs = list(stored_runs(context.journal, window, traces))
    # The others show no way of working, but count in the pass rate.
    with_steps = [place for place, run in enumerate(runs) if run.trace.atoms]
    turn = likeliest_turn([runs[place] for place in with_steps])
    series.mark = mark
    series.p = turn.p if turn else None
    if not turn or not turn.is_real:
        series.report = None
        return []
    before = runs[: with_steps[turn.first]]
    after = runs[with_steps[turn.first] :]
    first = after[0].record.session
    if series.report is None:
        series.report = f"{config} {first}"
        series.found = context.now
    comparison = _compare(config, before, after, turn.p)
    series.jsd = comparison.jsd
    series.noise_floor = comparison.noise_floor
    report = context.reporter.drift(series.report, config, comparison, after)
    if len(after) >= SETTLED:
        series.baseline = (window[first].began, first)
        series.report = None
    return [report]


def _compare(config: str, before: Sequence[Run], after: Sequence[Run], p: float) -> "Comparison":
    from stallwatch.batch.compare import compare

    comparison = compare(before, after, (f"{config} before the change", f"{config} after it"))
    # The sides were chosen to differ, so only the search's own test says whether they do.
    comparison.p = p
    comparison.drift = True
    comparison.warnings.append("The point of change was chosen from the data, which flatters the differences.")
    return comparison


def _gauges(series: dict[str, _Series], now: float) -> Iterator[Gauge]:
    for config, one in series.items():
        is_recent = one.found is not None and now - one.found < SHOWN_FOR
        figures = {
            "drift": ("1 for a day after the config was found to work differently.", is_recent),
            "drift_p": ("The p-value of the likeliest change in the config's latest runs.", one.p),
            "drift_jsd": ("The divergence across its last change, in bits.", one.jsd),
            "drift_noise_floor": ("The divergence that chance would give there.", one.noise_floor),
        }
        if one.p is not None or one.found is not None:  # with too few runs it is unknown, not 0
            for name, (meaning, value) in figures.items():
                if value is not None:
                    yield Gauge(name, meaning, {"config": config}, float(value))
