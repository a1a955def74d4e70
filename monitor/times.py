"""Reads a time as a person gives it."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from stallwatch.monitor.errors import UserError

_AGE = re.compile(r"([0-9]{1,4})\s*([mhdw])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def time_in(text: str, now: datetime, zone: tzinfo = UTC) -> datetime:
    """From a date, a time or an age. One that names no zone is in `zone`."""
    if age := _AGE.fullmatch(text):
        return now - timedelta(**{_UNITS[age[2]]: int(age[1])})
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UserError(f"`{text}` is no time: write 2026-03-01, 2026-03-01T14:00Z, or an age such as 12h.") from None
