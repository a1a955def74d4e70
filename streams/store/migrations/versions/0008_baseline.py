"""The tables of the first release. Its stores are at this revision already, so this runs only on a new database."""

import secrets

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text

revision = "8"
down_revision = None


def upgrade() -> None:
    _create_sessions()
    _create_learning()
    _create_signals()
    _create_replays()
    _create_jobs()
    _create_outline()
    _create_tokens()


def _create_sessions() -> None:
    op.create_table(
        "events",
        Column("session", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("seq", BigInteger, nullable=False),
        Column("received", Double, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("events_in_order", "events", ["session", "seq"], unique=True)
    op.create_table(
        "sessions",
        Column("id", Text, primary_key=True),
        Column("root", Text, nullable=False),
        Column("began", Double, nullable=False),
        Column("seq", BigInteger, nullable=False),
        Column("deadline", Double),
        Column("watching", Text, nullable=False),
        Column("summary", Text, nullable=False),
        Column("member", Text),
        Column("calibration", BigInteger, nullable=False, server_default="1"),
    )
    op.create_index("sessions_by_age", "sessions", ["began", "id"])
    op.create_index("sessions_by_root", "sessions", ["root"])
    op.create_index("sessions_by_deadline", "sessions", ["deadline"])
    op.create_table(
        "alerts",
        Column("session", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("step", BigInteger, nullable=False),
        Column("closed", Boolean, nullable=False),
        Column("paged", Double),
        Column("body", Text, nullable=False),
    )
    op.create_index("alerts_by_page", "alerts", ["paged"])
    op.create_table(
        "requests",
        Column("key", Text, primary_key=True),
        Column("session", Text, nullable=False),
        Column("origin", Text, nullable=False),
        Column("day", Text, nullable=False),
        *(Column(name, BigInteger) for name in ("input", "output", "cache_read", "cache_write", "cost")),
    )
    op.create_index("requests_by_session", "requests", ["session", "origin"])
    op.create_index("requests_by_day", "requests", ["day"])
    op.create_table("files", Column("path", Text, primary_key=True), Column("signature", Text, nullable=False))
    op.create_table(
        "findings",
        Column("session", Text, primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("body", Text, nullable=False),
    )


def _create_learning() -> None:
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


def _create_signals() -> None:
    op.create_table(
        "signals",
        Column("session", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("seq", BigInteger, nullable=False),
        Column("action", Text, nullable=False),
        Column("open", Boolean, nullable=False),
        Column("expires", Double, nullable=False),
        Column("claimed", Double),
        Column("unannounced", Boolean, nullable=False),
        Column("event", Text, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("signals_to_announce", "signals", ["unannounced"])
    op.create_table(
        "notifications",
        Column("session", Text, primary_key=True),
        Column("signal", Text, primary_key=True),
        Column("destination", Text, primary_key=True),
        Column("attempts", BigInteger, nullable=False),
        Column("due", Double, nullable=False),
    )
    holdout = op.create_table("holdout", Column("key", Text, primary_key=True))
    op.bulk_insert(holdout, [{"key": secrets.token_hex(16)}])


def _create_replays() -> None:
    keys = (Column(name, Text, primary_key=True) for name in ("session", "scope", "key"))
    op.create_table("replays", *keys, Column("body", Text, nullable=False))
    op.create_table(
        "attributions",
        Column("session", Text, primary_key=True),
        Column("finished", Double, nullable=False),
        Column("body", Text, nullable=False),
    )


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        Column("name", Text, primary_key=True),
        Column("due", Double),
        Column("holder", Text),
        Column("held_until", Double),
        Column("mark", Text),
        Column("succeeded", Double),
        Column("seconds", Double),
        Column("runs", BigInteger, nullable=False),
        Column("failures", BigInteger, nullable=False),
        Column("error", Text),
        Column("memory", Text, nullable=False),
        Column("gauges", Text, nullable=False),
    )
    op.create_table(
        "job_notes",
        Column("session", Text, primary_key=True),
        Column("job", Text, primary_key=True),
        Column("seq", BigInteger, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_table(
        "reports",
        Column("id", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("time", Double, nullable=False),
        Column("session", Text),
        Column("title", Text, nullable=False),
        Column("summary", Text, nullable=False),
        Column("html", Text, nullable=False),
    )
    op.create_index("reports_by_time", "reports", ["time"])
    op.create_index("reports_by_session", "reports", ["session"])


def _create_outline() -> None:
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


def _create_tokens() -> None:
    op.create_table(
        "tokens",
        Column("name", Text, primary_key=True),
        Column("digest", Text, nullable=False),
        Column("agent_digest", Text),
        Column("scopes", Text, nullable=False),
        Column("created", Double, nullable=False),
        Column("expires", Double),
    )
