"""The ways in which a server or a database can fail us."""

from stallwatch.monitor.errors import UserError


class Unavailable(UserError):
    """A server cannot be used just now. Nothing is wrong with the events, so the same work may be tried again."""


class Unwritable(Unavailable):
    """A database that takes no writes, though it may still answer queries."""


class Full(Unwritable):
    """A database whose disk is full or fails."""


class ReadOnly(Unwritable):
    """A database that forbids writes on this connection."""


class TooOld(UserError):
    """A database from before the first release, which only that release can migrate."""


class SqlError(Exception):
    """A statement that the database rejects: a bug in stallwatch, or tables that someone has changed.

    It is no outage, so it is never passed over in silence. It is not the events' fault either, so they are kept.
    """
