"""The outcomes of sessions, by task and by config."""

import json

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text, text

revision = "12"
down_revision = "11"


def upgrade() -> None:
    results = op.create_table(
        "results",
        Column("session", Text, primary_key=True),
        Column("task", Text),
        Column("config", Text),
        Column("began", Double, nullable=False),
        Column("steps", BigInteger, nullable=False),
        Column("failed", Boolean, nullable=False),
    )
    op.create_index("results_by_task", "results", ["task", "began"])
    op.create_index("results_by_config", "results", ["config", "began"])
    rows = []
    # `_` stands for a colon, which would be taken for a parameter.
    with_outcome = text("""SELECT id, began, summary FROM sessions WHERE summary LIKE '%"outcome"_"%'""")
    for id, began, body in op.get_bind().execute(with_outcome):
        summary = json.loads(body)
        if summary["outcome"] and summary["steps"]:
            names = {name: summary[name] and summary[name][:200] for name in ("task", "config")}
            failed = summary["outcome"] == "fail"
            rows.append({"session": id, **names, "began": began, "steps": summary["steps"], "failed": failed})
    op.bulk_insert(results, rows)
