"""Which sessions are one run. A pass rate must count each run once, however many logs it left."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import PurePath
from typing import TypeVar

from stallwatch.monitor.record import Record, Summary, Tokens
from stallwatch.monitor.run_tags import TRIAL, TRIAL_STEP, has_log

AnySummary = TypeVar("AnySummary", bound=Summary)


def one_for_each_run(sessions: Iterable[AnySummary]) -> list[AnySummary]:
    """Without sub-agents. A session in two files is one run, and so are all the logs of a Harbor trial."""
    roots = [session for session in sessions if session.parent is None]
    # The store may hold a run from when its log was missing, and again from when it had arrived.
    read = {session.source for session in roots if has_log(session) and session.source}
    runs = defaultdict(list)
    for session in sorted(roots, key=_rank):
        if has_log(session) or session.source not in read:
            runs[_run_of(session)].append(session)
    return [_joined(parts) for parts in runs.values()]


def _run_of(session: Summary) -> Hashable:
    return session.tags.get(TRIAL) or (session.session, session.config, session.task)


def _rank(session: Summary) -> tuple[bool, bool, bool, int]:
    """The highest speaks for the run. Harbor's own trajectory is the log that all trials of a job have in common."""
    is_harbors = TRIAL in session.tags and PurePath(session.source or "").name == "trajectory.json"
    return session.outcome is not None, has_log(session), is_harbors, session.steps


def _joined(ranked: Sequence[AnySummary]) -> AnySummary:
    """The parts of a multi-step trial add up. Its scorecard is that of the longest."""
    parts = list({part.tags[TRIAL_STEP]: part for part in ranked if TRIAL_STEP in part.tags}.values())
    if len(parts) < 2:
        return ranked[-1]
    tokens = {kind: _known_sum(getattr(part.tokens, kind) for part in parts) for kind in Tokens.model_fields}
    totals = {
        "steps": sum(part.steps for part in parts),
        "tokens": ranked[-1].tokens.model_copy(update=tokens),
        "cost_usd": _known_sum(part.cost_usd for part in parts),
        "unpriced_models": sorted({model for part in parts for model in part.unpriced_models}),
        "alert_count": sum(part.alert_count for part in parts),
    }
    if isinstance(ranked[-1], Record):
        totals["alerts"] = [alert for part in parts if isinstance(part, Record) for alert in part.alerts]
    return ranked[-1].model_copy(update=totals)


def _known_sum(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
