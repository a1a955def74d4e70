"""The sessions of each job, for the alert of a job that is started again and again."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "11"
down_revision = "10"


def upgrade() -> None:
    op.create_table(
        "attempts",
        Column("session", Text, primary_key=True),
        Column("job", Text, nullable=False),
        Column("began", Double, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("attempts_by_job", "attempts", ["job", "began"])
