"""The passages with their full-text index, the labels, and what the list of sessions is ordered by."""

import json
from datetime import UTC, datetime

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text, false, text

revision = "17"
down_revision = "16"

AT_ONCE = 1000  # rows


def upgrade() -> None:
    _add_passages()
    _add_labels()
    _extend_listings()


def _add_passages() -> None:
    op.create_table(
        "passages",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("session", "key", "kind", "event")),
        *(Column(name, BigInteger, nullable=False) for name in ("step", "place")),
        Column("words", Text, nullable=False),
    )
    op.create_index("passages_by_session", "passages", ["session", "key"], unique=True)
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE passage_index USING fts5"
            "(words, content=passages, content_rowid=id, tokenize=ascii, detail=none, columnsize=0)"
        )
        op.execute(
            "CREATE TRIGGER passage_deleted AFTER DELETE ON passages BEGIN "
            "INSERT INTO passage_index (passage_index, rowid, words) VALUES ('delete', old.id, old.words); END"
        )
    else:
        op.execute(
            "CREATE INDEX passage_index ON passages USING gin (array_to_tsvector(string_to_array(btrim(words), ' ')))"
        )
    op.create_table("unindexed", Column("session", Text, primary_key=True), Column("began", Double, nullable=False))
    op.create_index("unindexed_by_age", "unindexed", ["began"])
    op.execute("INSERT INTO unindexed (session, began) SELECT id, began FROM sessions")


def _add_labels() -> None:
    labels = op.create_table(
        "labels",
        Column("session", Text, primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        Column("received", Double, nullable=False),
        Column("body", Text, nullable=False),
    )
    # `_` stands for a colon, which would be taken for a parameter. A call's arguments can hold the same text.
    likely = text("""SELECT session, seq, received, body FROM events WHERE body LIKE '%"type"_"label"%'""")
    rows = op.get_bind().execute(likely).mappings()
    op.bulk_insert(labels, [dict(row) for row in rows if json.loads(row["body"])["type"] == "label"])


def _extend_listings() -> None:
    with op.batch_alter_table("listings") as listings:  # on SQLite it is made anew, since 3.26 cannot drop a column
        listings.drop_column("words")
        listings.add_column(Column("started", Double, nullable=False, server_default="0"))
        listings.add_column(Column("micro_usd", Double))
        listings.add_column(Column("cost_is_lower_bound", Boolean, nullable=False, server_default=false()))
    connection = op.get_bind()
    following = text(f"SELECT id, began, summary FROM sessions WHERE id > :id ORDER BY id LIMIT {AT_ONCE}")
    fill = text(
        "UPDATE listings SET started = :started, micro_usd = :cost, cost_is_lower_bound = :low WHERE session = :id"
    )
    last = ""
    while rows := connection.execute(following, {"id": last}).all():
        connection.execute(fill, [_figures_of(*row) for row in rows])
        last = rows[-1].id
    op.create_index("listings_by_start", "listings", ["started", "session"])


def _figures_of(id: str, began: float, body: str) -> dict[str, object]:
    summary = json.loads(body or "{}")
    if summary.get("started"):
        started = datetime.fromisoformat(summary["started"])
        began = started.replace(tzinfo=started.tzinfo or UTC).timestamp()
    usd = summary.get("cost_usd")
    cost = None if usd is None else round(usd * 1e6, 0)
    return {"id": id, "started": began, "cost": cost, "low": summary.get("cost_is_lower_bound", False)}
