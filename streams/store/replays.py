"""The journal's replays, attributions and bisections. Their bodies are JSON, which only `batch` understands."""

import time

from sqlalchemy import Table, delete, select

from stallwatch.streams.store.database import Database
from stallwatch.streams.store.tables import attributions, bisections, replays


class ReplayStore:
    """The stored outcomes of replays, and the attributions that were made from them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def replays(self, session: str, scope: str) -> dict[str, str]:
        query = select(replays.c.key, replays.c.body).where(replays.c.session == session, replays.c.scope == scope)
        with self._database.transaction() as connection:
            return {key: body for key, body in connection.execute(query)}

    def save_replay(self, session: str, scope: str, key: str, body: str) -> None:
        self._put(replays, session=session, scope=scope, key=key, body=body)

    def forget_replays(self, session: str) -> None:
        with self._database.transaction(writes=True) as connection:
            connection.execute(delete(replays).where(replays.c.session == session))

    def attribution(self, session: str) -> str | None:
        return self._body(attributions, session)

    def bisection(self, session: str) -> str | None:
        return self._body(bisections, session)

    def attributions(self, limit: int = 1000) -> list[str]:
        """The newest first."""
        query = select(attributions.c.body).order_by(attributions.c.finished.desc()).limit(limit)
        with self._database.transaction() as connection:
            return list(connection.scalars(query))

    def save_attribution(self, session: str, body: str) -> None:
        self._put(attributions, session=session, finished=time.time(), body=body)

    def save_bisection(self, session: str, body: str) -> None:
        self._put(bisections, session=session, finished=time.time(), body=body)

    def _body(self, table: Table, session: str) -> str | None:
        with self._database.transaction() as connection:
            body: str | None = connection.scalar(select(table.c.body).where(table.c.session == session))
        return body

    def _put(self, table: Table, **row: object) -> None:
        insert = self._database.insert(table).values(row)
        with self._database.transaction(writes=True) as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=row))
