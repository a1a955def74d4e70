"""The tags of each session, tokens that are bound to tags, and reports that are made for those."""

import json
from itertools import islice

from alembic import op
from sqlalchemy import Boolean, Column, Text, text

revision = "13"
down_revision = "12"

_INHERIT = """
    INSERT INTO session_tags (session, name, value, own)
    SELECT sessions.id, above.name, above.value, 1 = 0
    FROM sessions JOIN session_tags AS above ON above.session = sessions.root
    WHERE sessions.root != sessions.id
    AND NOT EXISTS (SELECT 1 FROM session_tags WHERE session = sessions.id AND name = above.name)
"""


def upgrade() -> None:
    op.add_column("tokens", Column("tags", Text, nullable=False, server_default="{}"))
    op.add_column("reports", Column("audience", Text))
    session_tags = op.create_table(
        "session_tags",
        Column("session", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
        Column("own", Boolean, nullable=False),
    )
    op.create_index("sessions_by_tag", "session_tags", ["name", "value", "session"])
    connection = op.get_bind()
    summaries = connection.execute(text("SELECT id, summary FROM sessions").execution_options(yield_per=1000))
    rows = (
        {"session": id, "name": name, "value": value, "own": True}
        for id, body in summaries
        for name, value in {name[:129]: value[:129] for name, value in json.loads(body)["tags"].items()}.items()
    )
    while some := list(islice(rows, 1000)):
        op.bulk_insert(session_tags, some)
    while connection.execute(text(_INHERIT)).rowcount:
        pass
