"""Scheduled jobs, what they keep of each session, and their reports."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text

revision = "6"
down_revision = "5"


def upgrade() -> None:
    op.create_table(
        "jobs",
        Column("name", Text, primary_key=True),
        Column("due", Double),
        Column("holder", Text),
        Column("held_until", Double),
        Column("mark", Text),
        Column("succeeded", Double),
        Column("seconds", Double),
        Column("runs", BigInteger, nullable=False),
        Column("failures", BigInteger, nullable=False),
        Column("error", Text),
        Column("memory", Text, nullable=False),
        Column("gauges", Text, nullable=False),
    )
    op.create_table(
        "job_notes",
        Column("session", Text, primary_key=True),
        Column("job", Text, primary_key=True),
        Column("seq", BigInteger, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_table(
        "reports",
        Column("id", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("time", Double, nullable=False),
        Column("session", Text),
        Column("title", Text, nullable=False),
        Column("summary", Text, nullable=False),
        Column("html", Text, nullable=False),
    )
    op.create_index("reports_by_time", "reports", ["time"])
    op.create_index("reports_by_session", "reports", ["session"])
