"""Opens the journal that the settings name."""

from pathlib import Path

from stallwatch.monitor.errors import UserError
from stallwatch.settings import Settings
from stallwatch.streams.store.journal import Journal


def open_journal(settings: Settings) -> Journal:
    """Refuses a file that is not there, which SQLite would create."""
    if not settings.has_store:
        raise UserError(f"There is no store in {settings.data}; `stallwatch watch` makes one.")
    _, _, file = (settings.database or "").partition("sqlite:///")
    if file and not Path(file).exists():
        raise UserError(f"{file}: no such file or directory.")
    return Journal(settings.database or settings.store)


def open_or_create_journal(settings: Settings) -> Journal:
    return Journal(settings.database or private(settings.store))


def private(file: Path) -> Path:
    """Creates the file if need be, for its owner alone."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    return file
