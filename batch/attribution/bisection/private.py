"""Keeps a bisection's quotes and patches with the session's snapshots, since they hold the same files."""

from contextlib import suppress
from pathlib import Path

from stallwatch.batch.attribution.bisection.result import Quotes
from stallwatch.client.snapshots.store import SnapshotStore

_QUOTES = "bisection.quotes"


def keep(folder: Path, session: str, quotes: Quotes, patch: bytes, back_patch: bytes) -> Quotes:
    """Gives the quotes with the patches' files. An empty patch gets none."""
    store = SnapshotStore(folder.absolute())
    store.prune()
    store.prepare(session)
    files: dict[str, str] = {}
    for field, name, content in (("patch", "best.patch", patch), ("back_patch", "back.patch", back_patch)):
        Path(store.path(session, name)).unlink(missing_ok=True)
        if content:
            files[field] = store.write(session, name, content)
    quotes = quotes.model_copy(update=files)
    store.write(session, _QUOTES, quotes.model_dump_json().encode())
    return quotes


def kept(folder: Path, session: str) -> Quotes:
    """Empty once they have expired, and on another machine."""
    with suppress(OSError, ValueError):
        return Quotes.model_validate_json(Path(SnapshotStore(folder).path(session, _QUOTES)).read_bytes())
    return Quotes()
