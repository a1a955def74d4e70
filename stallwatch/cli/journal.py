"""How commands open the journal, find a session in it and add to it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stallwatch.monitor.record import Record
    from stallwatch.settings import Settings
    from stallwatch.streams.pipeline import Pipeline
    from stallwatch.streams.store.journal import Journal


MOST_CANDIDATES = 1000  # of the ids that begin alike
NAMED = 3  # of them, in a message


def open_journal(settings: Settings) -> Journal:
    from stallwatch.roles import journal

    return journal.open_journal(settings)


def open_or_create_journal(settings: Settings) -> Journal:
    from stallwatch.roles import journal

    return journal.open_or_create_journal(settings)


def add_events(settings: Settings, journal: Journal, drafts: list[dict[str, Any]]) -> None:
    import uuid
    from datetime import UTC, datetime

    intake = settings.passing_intake()
    now = datetime.now(UTC)
    events = [intake.admit({"v": 1, "id": uuid.uuid4().hex, **draft}, now) for draft in drafts]
    local_pipeline(settings, journal).ingest(events)


def local_pipeline(settings: Settings, journal: Journal) -> Pipeline:
    from stallwatch.streams.metrics import Metrics
    from stallwatch.streams.pipeline import Pipeline

    config = settings.engine_config()
    return Pipeline(journal, Metrics(journal), settings.idle, config, key=settings.known_key(), use="command")


def find_session(journal: Journal, wanted: str) -> Record:
    """The start of an id is enough, if only one session has it."""
    from stallwatch.monitor.errors import UserError
    from stallwatch.monitor.sources.intake import storable

    wanted = storable(wanted)
    if record := journal.record(wanted):
        return record
    found = _ids_like(journal, wanted)
    if len(found) == 1 and (record := journal.record(found[0])):
        return record
    if not found:
        raise UserError(f"There is no session {wanted}; `stallwatch sessions` lists them.")
    others = ", among others" if len(found) > NAMED else ""
    raise UserError(f"{wanted} could be {' or '.join(found[:NAMED])}{others}.")


def _ids_like(journal: Journal, wanted: str) -> list[str]:
    """A sub-agent's id is its parent's, a colon and its own. Each part may be cut short, and one alone is a parent."""
    root, _, agent = wanted.partition(":")

    def fits(id: str) -> bool:
        _, colon, own = id.partition(":")
        return bool(colon) == bool(agent) and own.startswith(agent)

    candidates = journal.ids(root, limit=MOST_CANDIDATES)
    return [id for id in candidates if fits(id)] or [id for id in candidates if id.startswith(wanted)]
