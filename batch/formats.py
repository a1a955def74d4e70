"""The one way to print a dollar, a percentage, a count and a time.

It lies below `dashboards`, since some results of `batch` hold sentences too.
"""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from stallwatch.monitor.events import in_utc
from stallwatch.monitor.text import at_least

if TYPE_CHECKING:
    from stallwatch.batch.stats import Estimate

UNKNOWN = "-"
SMALL_USD = 0.1  # below it, cents are too coarse to compare two amounts by
_TO_THE_MINUTE = "%Y-%m-%d %H:%M"
_SECONDS_IN = {"d": 86400, "h": 3600, "min": 60}
_MAGNITUDES = {"B": 1e9, "M": 1e6, "k": 1e3}


def dollars(usd: float | None, is_lower_bound: bool = False) -> str:
    """
    >>> dollars(1234.5), dollars(0.004), dollars(0), dollars(None), dollars(2, is_lower_bound=True)
    ('$1,234.50', '$0.004', '$0.00', '-', '≥$2.00')
    """
    if usd is None:
        return UNKNOWN
    digits = 3 if 0 < abs(usd) < SMALL_USD else 2
    return at_least(f"${usd:,.{digits}f}", is_lower_bound)


def figure(number: float | None, form: str = ".2f") -> str:
    return UNKNOWN if number is None else format(number, form)


def percent(share: float | None, digits: int = 0) -> str:
    return figure(share, f".{digits}%")


def percent_with_interval(estimate: Estimate) -> str:
    if estimate.value is None or estimate.interval is None:
        return percent(estimate.value)
    low, high = estimate.interval
    return f"{percent(estimate.value)} ({percent(low)} to {percent(high)})"


def whole(number: float | None) -> str:
    return figure(number, ",.0f")


def abbreviated(count: int | None) -> str:
    """A count to three significant digits.

    >>> [abbreviated(count) for count in (None, 0, 950, 48_211, 999_499, 999_999)]
    ['-', '0', '950', '48.2k', '999k', '1M']
    """
    if count is None:
        return UNKNOWN
    rounded = float(f"{count:.3g}")
    for suffix, size in _MAGNITUDES.items():
        if rounded >= size:
            return f"{rounded / size:g}{suffix}"
    return str(count)


def span(seconds: float) -> str:
    """
    >>> span(0.2), span(200), span(40_000), span(200_000)
    ('0 s', '3 min', '11 h', '2 d')
    """
    for unit, size in _SECONDS_IN.items():
        if seconds >= size:
            return f"{int(seconds // size)} {unit}"
    return f"{int(max(0, seconds))} s"


def moment(time: datetime | None) -> str:
    """In UTC, for text that is stored or passed on."""
    return f"{in_utc(time):{_TO_THE_MINUTE}} UTC" if time else UNKNOWN


def local_moment(time: datetime | None) -> str:
    """In this machine's time zone, for the person at its terminal."""
    return f"{time.astimezone():{_TO_THE_MINUTE}}" if time else UNKNOWN
