"""Finds the sessions of model requests by the journal's links. `monitor/sources/otlp/models` has the rules.

A gateway also remembers two things, and is right without either. The links that it has made serve while the journal is
away. The turns that it has passed on spare it the work on a history that each request sends again.
"""

from __future__ import annotations

import asyncio
import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.links import Link, Links
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.text import digest
from stallwatch.streams.store.database import Database, Unavailable
from stallwatch.streams.store.links import stored_links

if TYPE_CHECKING:
    from stallwatch.monitor.sources.otlp import Placement, Translation

ANSWER_WITHIN = 3  # seconds; an exporter waits for 10 in all
AWAY_FOR = 5  # seconds for which no export waits for a journal that has failed
REMEMBERED = 50_000  # links, and turns


class Linking:
    """One gateway's way from a translation to its drafts. Each token has links and turns of its own."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._links: Recent[tuple[str, str], Link] = Recent(REMEMBERED)
        self._told: Recent[str, bool] = Recent(REMEMBERED)
        self._away_until = -math.inf

    async def drafts_of(self, translation: Translation, token: str) -> list[Json]:
        remembered = [link for mark in translation.marks if (link := self._links.get((token, mark)))]
        placed = await self._place_by_journal(translation, token, remembered) if translation.marks else None
        if placed is None:
            links = Links(remembered)
            placed = await asyncio.to_thread(translation.place, links), links
        placement, links = placed
        for link in links.added:
            if not link.is_offer:  # another gateway may take that
                self._links.swap((token, link.mark), link)
        return await asyncio.to_thread(translation.events, placement, _Told(self._told, token))

    def on_stored(self, translation: Translation, token: str) -> None:
        for key in translation.told:
            self._told.swap(digest(token, key), True)

    async def _place_by_journal(
        self, translation: Translation, token: str, remembered: list[Link]
    ) -> tuple[Placement, Links] | None:
        def place() -> tuple[Placement, Links]:
            with stored_links(self._database, token, translation.marks, remembered) as links:
                return translation.place(links), links

        if time.monotonic() < self._away_until:
            return None
        try:
            async with asyncio.timeout(ANSWER_WITHIN):
                return await asyncio.to_thread(place)
        except (TimeoutError, Unavailable):
            self._away_until = time.monotonic() + AWAY_FOR
            return None


@dataclass(frozen=True)
class _Told:
    of_all_tokens: Recent[str, bool]
    token: str

    def __contains__(self, key: object) -> bool:
        return digest(self.token, str(key)) in self.of_all_tokens
