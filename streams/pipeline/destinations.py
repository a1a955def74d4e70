"""Which places are notified of which sessions."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stallwatch.monitor.teams import Binding, is_within, with_inherited
from stallwatch.streams.pipeline.open_session import OpenSession
from stallwatch.streams.store.writer import Writer


class Destinations(NamedTuple):
    """The names of the places to notify."""

    of_all: Sequence[str]
    of_teams: Mapping[Binding, Sequence[str]]

    def by_session(self, writer: Writer, sessions: Sequence[OpenSession]) -> dict[str, Sequence[str]]:
        if not self.of_teams:
            return {opened.id: self.of_all for opened in sessions}
        in_hand = {opened.id: opened.tagging for opened in sessions}
        roots = writer.tags({root for root, _ in in_hand.values()} - in_hand.keys())
        tags = with_inherited({root: (root, stored) for root, stored in roots.items()} | in_hand)
        return {session: self._for(tags[session]) for session in in_hand}

    def _for(self, tags: Mapping[str, str]) -> list[str]:
        own = (name for binding, names in self.of_teams.items() if is_within(tags, binding) for name in names)
        return list(dict.fromkeys([*self.of_all, *own]))
