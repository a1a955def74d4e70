"""Events, sessions, alerts, model requests and tailed files."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "events",
        Column("session", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("seq", BigInteger, nullable=False),
        Column("received", Double, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("events_in_order", "events", ["session", "seq"], unique=True)
    op.create_table(
        "sessions",
        Column("id", Text, primary_key=True),
        Column("root", Text, nullable=False),
        Column("began", Double, nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("deadline", Double),
        Column("watching", Text, nullable=False),
        Column("summary", Text, nullable=False),
    )
    op.create_index("sessions_by_age", "sessions", ["began", "id"])
    op.create_index("sessions_by_root", "sessions", ["root"])
    op.create_index("sessions_by_deadline", "sessions", ["deadline"])
    op.create_table(
        "alerts",
        Column("session", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("step", BigInteger, nullable=False),
        Column("closed", Boolean, nullable=False),
        Column("paged", Double),
        Column("body", Text, nullable=False),
    )
    op.create_index("alerts_by_page", "alerts", ["paged"])
    op.create_table(
        "requests",
        Column("key", Text, primary_key=True),
        Column("session", Text, nullable=False),
        Column("origin", Text, nullable=False),
        Column("day", Text, nullable=False),
        *(Column(name, BigInteger) for name in ("input", "output", "cache_read", "cache_write", "cost")),
    )
    op.create_index("requests_by_session", "requests", ["session", "origin"])
    op.create_index("requests_by_day", "requests", ["day"])
    op.create_table("files", Column("path", Text, primary_key=True), Column("signature", Text, nullable=False))
