"""A comparison's numbers as text, for the gate's reasons and for the tables."""

from stallwatch.batch.compare.result import MeasureChange, Unit
from stallwatch.batch.formats import dollars, figure, percent, whole
from stallwatch.batch.stats import LEVEL

LARGE_COUNT = 1000  # from which tenths are left out


def value(number: float, unit: Unit) -> str:
    if unit == "share":
        return percent(number, digits=1)
    if unit == "usd":
        return dollars(number)
    if unit == "score":
        return figure(number)
    return figure(number, ",.1f") if number < LARGE_COUNT else whole(number)


def signed(number: float, unit: Unit) -> str:
    return ("-" if number < 0 else "+") + value(abs(number), unit).rstrip("%")


def p_text(p: float) -> str:
    """Rounding must not move it across the level.

    >>> p_text(0.0312), p_text(0.0504)
    ('0.031', '0.0504')
    """
    short = f"{p:.2g}"
    return f"{p:.4g}" if float(short) <= LEVEL < p else short


def movement(change: MeasureChange) -> str:
    before = value(change.a, change.unit)
    after = value(change.b, change.unit)
    return f"{change.name} stayed at {before}" if before == after else f"{change.name} went from {before} to {after}"
