"""Finds the runs that a command is about, in logs or in the store."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from stallwatch.cli.journal import is_path, open_journal, open_or_create_journal, stored_id
from stallwatch.cli.logs import open_logs

if TYPE_CHECKING:
    from stallwatch.batch.attribution.run import Run
    from stallwatch.monitor.events import Event
    from stallwatch.settings import Settings
    from stallwatch.streams.logs.files import Logs
    from stallwatch.streams.store.replays import ReplayStore


def runs_in(logs: Logs) -> Iterator[Run]:
    """Each file is taken by itself. A session without steps is left out."""
    from stallwatch.batch.attribution.run import Run

    for batches in logs:
        histories: dict[str, list[Event]] = defaultdict(list)
        for event in chain.from_iterable(batches):
            histories[event.session].append(event)
        yield from (run for run in map(Run.of, histories.values()) if run.steps)


def one_run(settings: Settings, target: str, session: str | None, manifest: Path | None) -> Run:
    """`target` is a log, or else the start of a stored session's id."""
    from dataclasses import replace

    from stallwatch.batch.attribution.run import Run

    if not is_path(target):
        found = stored_id(settings, target)
        return Run.of(open_journal(settings).events(found))
    logs = open_logs((Path(target),), manifest, settings.passing_intake())
    runs = list(runs_in(logs))
    if logs.faulty:
        raise SystemExit(2)  # it has said why; a prefix with a hole in it would mislead
    run = _chosen(runs, target, session)
    # Hooks tell the commit on which it began, which a log does not.
    stored = list(open_journal(settings).events(run.session)) if settings.has_store else []
    known = {name: value for name, value in run.facts.items() if value is not None}
    return replace(run, facts=Run.of(stored).facts | known) if stored else run


def replay_store(settings: Settings) -> ReplayStore:
    from stallwatch.streams.store.replays import ReplayStore

    return ReplayStore(open_or_create_journal(settings).database)


def _chosen(runs: list[Run], target: str, session: str | None) -> Run:
    from stallwatch.monitor.errors import UserError

    if session:
        runs = [run for run in runs if run.session == session] or [r for r in runs if r.session.startswith(session)]
    runs = [run for run in runs if not run.facts.get("parent")] or runs
    if not runs:
        raise UserError(f"{target}: there is no session {f'{session} ' if session else ''}with steps to replay.")
    if len(runs) > 1:
        some = ", ".join(run.session for run in runs[:3])
        raise UserError(f"{target}: there are {len(runs)} sessions, such as {some}; choose one with --session.")
    return runs[0]
