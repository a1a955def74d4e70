"""Sums of model requests."""

from typing import Any

from sqlalchemy import Double, Row, case, cast, func, select

from stallwatch.monitor.merge.spend import AMOUNTS, REMAINDER
from stallwatch.streams.store.tables import requests

_IS_REQUEST = requests.c.origin != REMAINDER
# Rows from before the column `unpriced` show it by having no cost.
_HAD_NO_COST = case((_IS_REQUEST & requests.c.cost.is_(None), 1), else_=0)

BY_DAY = select(
    requests.c.day,
    # As doubles, since SQLite's integers overflow.
    *(func.sum(cast(requests.c[name], Double)).label(name) for name in AMOUNTS if name != "unpriced"),
    func.count(case((_IS_REQUEST, 1))).label("requests"),
    func.sum(func.coalesce(requests.c.unpriced, _HAD_NO_COST)).label("unpriced"),
).group_by(requests.c.day)


def amounts_in(row: Row[*tuple[Any, ...]]) -> dict[str, int]:
    """The AMOUNTS that are known, with the number of `requests`."""
    sums = row._asdict()
    return {name: int(sums[name]) for name in (*AMOUNTS, "requests") if sums[name] is not None}
