"""Who owns a session, what was deleted, tokens that are suspended or may scrape, and more of a request's spend."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text, false

revision = "9"
down_revision = "8"


def upgrade() -> None:
    op.add_column("tokens", Column("scraper_digest", Text))
    op.add_column("tokens", Column("suspended", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "owners",
        Column("key", Text, primary_key=True),
        Column("root", Text, nullable=False),
        Column("token", Text),
        Column("since", Double, nullable=False),
    )
    op.create_table(
        "deletions",
        Column("key", Text, primary_key=True),
        Column("until", Double, nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("agent", Text, nullable=False),
    )
    op.create_table(
        "deleted_marks", Column("mark", BigInteger, primary_key=True, autoincrement=False), sqlite_with_rowid=False
    )
    for name in ("low_output", "low_cost", "unpriced"):
        op.add_column("requests", Column(name, BigInteger))
    # The demo's requests are made up, and no spend. `_` stands for a colon, which would be taken for a parameter.
    op.execute(
        """DELETE FROM requests WHERE session IN
        (SELECT id FROM sessions WHERE id LIKE 'demo-%' AND summary LIKE '%"harness"_"demo"%')"""
    )
