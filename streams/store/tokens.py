"""Who may do what. The full token has every right. Others have scopes, and the journal keeps only their hashes."""

import asyncio
import hashlib
import hmac
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel
from sqlalchemy import delete, select

from stallwatch.client.redact import OWN_PREFIX
from stallwatch.monitor.errors import UserError
from stallwatch.streams.store.database import Database, Unavailable
from stallwatch.streams.store.tables import tokens

Scope = Literal["send", "read", "label", "control", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
AGENT_PREFIX = "agent-"
TRUSTED_FOR = 2  # seconds for which a process goes by what it last read of a token


@dataclass(frozen=True)
class Holder:
    """Whoever has shown a good token."""

    scopes: Collection[str]
    name: str | None = None
    """None for the full token and its agents."""
    digest: str = ""
    expires: float | None = None

    def may(self, scope: Scope) -> bool:
        return scope in self.scopes or "admin" in self.scopes


class Issued(BaseModel):
    name: str
    scopes: list[Scope]
    created: datetime
    expires: datetime | None


def agent_token(token: str) -> str:
    """It can only send, and ends with the token that it comes from, which cannot be worked out from it.

    >>> agent_token(agent_token("full")) == agent_token("full") != "full"
    True
    """
    if token.startswith(AGENT_PREFIX):
        return token
    return AGENT_PREFIX + hmac.new(token.encode(), b"agent", "sha256").hexdigest()[:48]


def matches(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(), token.encode())


def issue(database: Database, name: str, scopes: Collection[Scope], days: float | None = None) -> str:
    token, now = OWN_PREFIX + secrets.token_hex(24), time.time()
    row = database.insert(tokens).values(
        name=name,
        digest=_hashed(token),
        agent_digest=_hashed(agent_token(token)) if Holder(scopes).may("send") else None,
        scopes=" ".join(scope for scope in SCOPES if scope in scopes),
        created=now,
        expires=now + days * 86400 if days else None,
    )
    with database.transaction(writes=True) as connection:
        if connection.scalar(row.on_conflict_do_nothing().returning(tokens.c.name)) is None:
            raise UserError(f"There is a token named {name} already; revoke it, or choose another name.")
    return token


def issued(database: Database) -> list[Issued]:
    with database.transaction() as connection:
        rows = connection.execute(select(tokens).order_by(tokens.c.name)).all()
    return [Issued(name=r.name, scopes=r.scopes.split(), created=r.created, expires=r.expires) for r in rows]


def revoke(database: Database, name: str) -> None:
    with database.transaction(writes=True) as connection:
        if not connection.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
            raise UserError(f"There is no token named {name}; `stallwatch token list` names them.")


class Tokens:
    """While the journal is away, what was last read of a token holds, so that its agents still get through."""

    def __init__(self, full: str, database: Database) -> None:
        self._full = full
        self._agent = agent_token(full)
        self._database = database
        self._known: dict[str, tuple[Holder, float]] = {}

    async def holder(self, given: str) -> Holder | None:
        if matches(given, self._full):
            return Holder(["admin"])
        if matches(given, self._agent):
            return Holder(["send"])
        return await self.by_digest(_hashed(given)) if given.startswith((OWN_PREFIX, AGENT_PREFIX)) else None

    async def by_digest(self, digest: str) -> Holder | None:
        holder, read = self._known.get(digest, (None, 0.0))
        if holder is None or time.monotonic() > read + TRUSTED_FOR:
            holder = await self._renewed(digest, holder)
        return holder if holder and (holder.expires is None or holder.expires > time.time()) else None

    async def _renewed(self, digest: str, last: Holder | None) -> Holder | None:
        if last:  # other requests need not wait with this one
            self._known[digest] = last, time.monotonic()
        try:
            holder = await asyncio.to_thread(self._stored, digest)
        except Unavailable:
            if last is None:
                raise Unavailable("The token cannot be checked while the journal is unavailable.") from None
            return last
        if holder:
            self._known[digest] = holder, time.monotonic()
        else:
            self._known.pop(digest, None)
        return holder

    def _stored(self, digest: str) -> Holder | None:
        query = select(tokens).where((tokens.c.digest == digest) | (tokens.c.agent_digest == digest))
        with self._database.transaction() as connection:
            row = connection.execute(query).first()
        if row is None:
            return None
        return Holder(row.scopes.split() if row.digest == digest else ["send"], row.name, digest, row.expires)


def _hashed(token: str) -> str:
    """A token is 192 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()
