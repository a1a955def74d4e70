"""How commands open the journal, find a session in it and add to it."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stallwatch.monitor.record import Record
    from stallwatch.settings import Settings
    from stallwatch.streams.pipeline import Pipeline
    from stallwatch.streams.store.journal import Journal


def open_journal(settings: Settings) -> Journal:
    from stallwatch.roles import journal

    return journal.open_journal(settings)


def open_or_create_journal(settings: Settings) -> Journal:
    from stallwatch.roles import journal

    return journal.open_or_create_journal(settings)


def add_events(settings: Settings, journal: Journal, drafts: list[dict[str, Any]]) -> None:
    import uuid
    from datetime import UTC, datetime

    intake, now = settings.passing_intake(), datetime.now(UTC)
    events = [intake.admit({"v": 1, "id": uuid.uuid4().hex, **draft}, now) for draft in drafts]
    local_pipeline(settings, journal).ingest(events)


def local_pipeline(settings: Settings, journal: Journal) -> Pipeline:
    from stallwatch.streams.metrics import Metrics
    from stallwatch.streams.pipeline import Pipeline

    return Pipeline(journal, Metrics(journal), settings.idle, settings.watching())


def find_session(journal: Journal, wanted: str) -> Record:
    from stallwatch.monitor.errors import UserError
    from stallwatch.monitor.sources.intake import storable

    wanted = storable(wanted)
    if record := journal.record(wanted):
        return record
    start, _, agent = wanted.partition(":")
    found = journal.ids(start, limit=1000)
    # A sub-agent's id begins with its parent's, so a start alone means the parent.
    found = [id for id in found if id.partition(":")[2].startswith(agent) and (":" in id) == bool(agent)] or [
        id for id in found if id.startswith(wanted)
    ]
    if len(found) == 1 and (record := journal.record(found[0])):
        return record
    if not found:
        raise UserError(f"There is no session {wanted}; `stallwatch sessions` lists them.")
    raise UserError(f"{wanted} could be {' or '.join(found[:3])}{', among others' * (len(found) > 3)}.")


def is_path(target: str) -> bool:
    return target == "-" or os.path.lexists(target)


def stored_id(settings: Settings, target: str) -> str:
    """The start of an id is enough."""
    from stallwatch.monitor.errors import UserError
    from stallwatch.monitor.sources.intake import storable

    journal = open_journal(settings) if settings.has_store else None
    if not (journal and journal.ids(storable(target).partition(":")[0], limit=1)):
        raise UserError(f"{target}: no such file or directory, and no stored session.")
    return find_session(journal, target).session
