"""Checkpoints, events that wait for a rebuild, and the settings that are in force."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Text, false

revision = "10"
down_revision = "9"


def upgrade() -> None:
    op.add_column("sessions", Column("applied", BigInteger))
    op.add_column("sessions", Column("needs_rebuild", Boolean, nullable=False, server_default=false()))
    op.add_column("sessions", Column("settings", BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "checkpoints",
        Column("session", Text, primary_key=True),
        Column("seq", BigInteger, nullable=False),
        Column("mac", Text, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    monitor = op.create_table(
        "monitor",
        Column("settings", BigInteger, primary_key=True, autoincrement=False),
        Column("config", Text),
        *(Column(name, Double) for name in ("idle", "alive", "down_from", "down_until")),
    )
    op.bulk_insert(monitor, [{"settings": 0}])
