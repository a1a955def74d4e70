"""Replays, and the attributions made from them."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "5"
down_revision = "4"


def upgrade() -> None:
    keys = (Column(name, Text, primary_key=True) for name in ("session", "scope", "key"))
    op.create_table("replays", *keys, Column("body", Text, nullable=False))
    op.create_table(
        "attributions",
        Column("session", Text, primary_key=True),
        Column("finished", Double, nullable=False),
        Column("body", Text, nullable=False),
    )
