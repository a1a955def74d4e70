"""Control signals, notifications that wait, and the holdout's key."""

import secrets

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.create_table(
        "signals",
        Column("session", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("seq", BigInteger, nullable=False),
        Column("action", Text, nullable=False),
        Column("open", Boolean, nullable=False),
        Column("expires", Double, nullable=False),
        Column("claimed", Double),
        Column("unannounced", Boolean, nullable=False),
        Column("event", Text, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("signals_to_announce", "signals", ["unannounced"])
    op.create_table(
        "notifications",
        Column("session", Text, primary_key=True),
        Column("signal", Text, primary_key=True),
        Column("destination", Text, primary_key=True),
        Column("attempts", BigInteger, nullable=False),
        Column("due", Double, nullable=False),
    )
    holdout = op.create_table("holdout", Column("key", Text, primary_key=True))
    op.bulk_insert(holdout, [{"key": secrets.token_hex(16)}])
