"""Session ids, short enough to read."""

import re
from collections.abc import Iterable

_UUID = re.compile(r"^[\da-f]{8}-[\da-f-]{27}")
_UUID_CUTS = (8, 13, 18, 36)  # at its hyphens


def short_ids(ids: Iterable[str]) -> dict[str, str]:
    """UUIDs are cut where they still differ. Those that grow with time, as Codex's do, share their first digits."""
    uuids = {id: _leading_uuid(id) for id in ids}
    distinct = set(uuids.values())
    length = next(length for length in _UUID_CUTS if len({uuid[:length] for uuid in distinct}) == len(distinct))
    return {id: uuid[:length] + id.removeprefix(uuid) for id, uuid in uuids.items()}


def _leading_uuid(id: str) -> str:
    found = _UUID.match(id)
    return found[0] if found else ""
