"""Brings a database's tables up to date, by the migrations in migrations/versions."""

from sqlalchemy import Connection, inspect, text

from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.errors import TooOld
from stallwatch.streams.store.tables import REVISION

MIGRATION_LOCK = 0x5741544348  # any number, the same in every process
FIRST_RELEASE = "stallwatch 0.1.0 (commit 49defa2)"
_BEFORE_THE_BASELINE = ("1", "2", "3", "4", "5", "6", "7")  # only the first release has their migrations


def revision_of(connection: Connection) -> str | None:
    """None for a database that has never been migrated."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def is_current(connection: Connection) -> bool:
    return revision_of(connection) == REVISION


def upgrade(connection: Connection, database: str) -> None:
    """Runs the migrations that are missing. Of several processes that start together, one does and the others wait."""
    from alembic import command, config, util

    if connection.dialect.name == "postgresql":
        connection.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "stallwatch.streams.store:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError:
        if revision_of(connection) in _BEFORE_THE_BASELINE:
            raise TooOld(
                f"The database {database} is from before the first release. Run {FIRST_RELEASE} on it until "
                "its console lists every session, and then start this version again."
            ) from None
        raise UserError(f"The database {database} is another program's, or a newer stallwatch's.") from None
