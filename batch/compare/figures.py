"""A comparison's numbers as text."""

from stallwatch.batch.compare.result import MeasureChange, Unit
from stallwatch.batch.compare.shuffling import LEVEL
from stallwatch.dashboards.wording.tables import dollars


def value(number: float, unit: Unit) -> str:
    count = f"{number:,.{1 if number < 1000 else 0}f}"
    return {"share": f"{number:.1%}", "score": f"{number:.2f}", "count": count, "usd": dollars(number)}[unit]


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
