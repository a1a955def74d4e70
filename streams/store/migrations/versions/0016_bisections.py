"""The latest bisection of each session."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "16"
down_revision = "15"


def upgrade() -> None:
    op.create_table(
        "bisections",
        Column("session", Text, primary_key=True),
        Column("finished", Double, nullable=False),
        Column("body", Text, nullable=False),
    )
