"""What the console finds sessions and steps by. The pipeline fills in the sessions that are there already."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text

revision = "7"
down_revision = "6"


def upgrade() -> None:
    op.create_table(
        "listings",
        Column("session", Text, primary_key=True),
        Column("parent", Text),
        Column("rank", BigInteger, nullable=False),
        Column("active", Double, nullable=False),
        Column("steps", BigInteger, nullable=False),
        *(Column(name, Text) for name in ("title", "harness", "config", "project")),
        *(Column(name, Text, nullable=False) for name in ("state", "alerts", "defects", "words")),
        Column("family_defects", Text, nullable=False, server_default=""),
    )
    op.create_index("listings_worst_first", "listings", ["rank", "active", "session"])
    op.create_index("listings_by_parent", "listings", ["parent"])
    op.create_table(
        "steps",
        Column("session", Text, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("kind", "call", "summary", "gist", "call_event")),
        *(Column(name, Text) for name in ("result", "result_event")),
        Column("happened", Double, nullable=False),
        Column("usd_before", Double),
    )
