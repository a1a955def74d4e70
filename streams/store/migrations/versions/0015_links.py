"""The links by which model requests find their sessions. No stored session has any."""

from alembic import op
from sqlalchemy import Column, Double, Text

revision = "15"
down_revision = "14"


def upgrade() -> None:
    op.create_table(
        "links",
        *(Column(name, Text, primary_key=True) for name in ("token", "mark", "session")),
        Column("parent", Text),
        Column("opening", Text, nullable=False),
        Column("time", Double, nullable=False),
        Column("team", Text),
    )
    op.create_index("links_by_session", "links", ["session"])
