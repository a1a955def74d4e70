"""Findings, and what a session's family needs to know of it."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("sessions", Column("member", Text))
    op.create_table(
        "findings",
        Column("session", Text, primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("body", Text, nullable=False),
    )
