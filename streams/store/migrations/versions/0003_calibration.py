"""Calibrations, what they are learnt from, and each step's risks."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("sessions", Column("calibration", BigInteger, nullable=False, server_default="1"))
    op.create_table(
        "risks",
        Column("session", Text, primary_key=True),
        Column("step", BigInteger, primary_key=True),
        Column("failure", Double, nullable=False),
        Column("stuck", Double, nullable=False),
    )
    op.create_table(
        "calibrations",
        Column("version", BigInteger, primary_key=True, autoincrement=False),
        Column("published", Double, nullable=False),
        Column("target", Text),
        Column("body", Text, nullable=False),
    )
    op.create_table(
        "verdicts",
        Column("session", Text, primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        Column("received", Double, nullable=False),
        Column("place", BigInteger, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("verdicts_in_order", "verdicts", ["received", "place"])
    op.create_table(
        "lessons",
        Column("target", Text, primary_key=True),
        Column("subject", Text, primary_key=True),
        Column("number", BigInteger, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("lessons_in_order", "lessons", ["target", "number"])
    learner = op.create_table(
        "learner",
        Column("turn", BigInteger, primary_key=True, autoincrement=False),
        Column("version", BigInteger, nullable=False),
        Column("held", Boolean, nullable=False),
        Column("quality", Text, nullable=False),
    )
    op.bulk_insert(learner, [{"turn": 0, "version": 1, "held": False, "quality": "{}"}])
