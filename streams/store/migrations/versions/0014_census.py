"""Running sums of the fleet's figures. The sessions that may count are noted, and the monitor then counts them."""

import time

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text, text

revision = "14"
down_revision = "13"

_MAY_COUNT = """
    SELECT id FROM sessions WHERE deadline IS NOT NULL OR began > :since
    UNION SELECT session FROM alerts WHERE paged > :since
    UNION SELECT session FROM requests WHERE day >= :day
"""


def upgrade() -> None:
    census = op.create_table("census", Column("id", BigInteger, primary_key=True, autoincrement=False))
    op.bulk_insert(census, [{"id": 1}])
    uncounted = op.create_table(
        "uncounted",
        Column("mark", BigInteger, primary_key=True, autoincrement=False),
        Column("session", Text, nullable=False),
    )
    op.create_index("uncounted_by_session", "uncounted", ["session"])
    op.create_table(
        "counted",
        Column("session", Text, primary_key=True),
        Column("until", Double, nullable=False),
        Column("tallies", Text, nullable=False),
        Column("shared", Text, nullable=False),
    )
    op.create_index("counted_by_end", "counted", ["until"])
    op.create_table(
        "tallies",
        Column("until", Double, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("amount", Double, nullable=False),
    )
    op.create_table(
        "paging",
        Column("session", Text, primary_key=True),
        Column("alert", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("team", Text, nullable=False),
        Column("paged", Double, nullable=False),
        Column("until", Double, nullable=False),
    )
    op.create_index("paging_oldest_first", "paging", ["kind", "team", "paged", "alert"])
    op.create_index("paging_by_end", "paging", ["until"])
    since = time.time() - 7200
    ids = op.get_bind().scalars(
        text(_MAY_COUNT), {"since": since, "day": time.strftime("%Y-%m-%d", time.gmtime(since))}
    )
    op.bulk_insert(uncounted, [{"mark": mark, "session": id} for mark, id in enumerate(ids.all())])
