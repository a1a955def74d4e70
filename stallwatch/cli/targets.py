"""An argument that names a log, or else a stored session."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from stallwatch.cli.store import find_session, open_journal

if TYPE_CHECKING:
    from stallwatch.settings import Settings


def is_path(target: str) -> bool:
    return target == "-" or os.path.lexists(target)


def stored_id(settings: Settings, target: str) -> str:
    """The start of an id is enough."""
    from stallwatch.monitor.errors import UserError
    from stallwatch.monitor.intake import storable

    journal = open_journal(settings) if settings.has_store else None
    if not (journal and journal.ids(storable(target).partition(":")[0], limit=1)):
        raise UserError(f"{target}: no such file or directory, and no stored session.")
    return find_session(journal, target).session
