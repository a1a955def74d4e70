"""The stored checkpoints. pipeline/checkpoints.py makes and checks them."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from stallwatch.streams.store.tables import checkpoints


class Checkpoint(NamedTuple):
    """A session's state after its events up to `seq`."""

    seq: int
    mac: str
    body: bytes


class CheckpointWriter:
    """The checkpoints of sessions that the transaction has locked. A session has at most one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, session: str) -> Checkpoint | None:
        query = select(*checkpoints.c[Checkpoint._fields]).where(checkpoints.c.session == session)
        row = self._connection.execute(query).first()
        return Checkpoint(*row) if row else None

    def save(self, session: str, checkpoint: Checkpoint) -> None:
        self.drop(session)
        self._connection.execute(checkpoints.insert().values(session=session, **checkpoint._asdict()))

    def drop(self, session: str) -> None:
        self._connection.execute(delete(checkpoints).where(checkpoints.c.session == session))
