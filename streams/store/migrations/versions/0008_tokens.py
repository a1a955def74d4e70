"""Tokens with scopes."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.create_table(
        "tokens",
        Column("name", Text, primary_key=True),
        Column("digest", Text, nullable=False),
        Column("agent_digest", Text),
        Column("scopes", Text, nullable=False),
        Column("created", Double, nullable=False),
        Column("expires", Double),
    )
