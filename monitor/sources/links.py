"""The links by which model requests find their sessions. `otlp/models` makes them, and the journal keeps them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

OFFER = "offer:"
MOST_COMPARED = 256  # links of one mark, so that many equal requests take no quadratic time


@dataclass(frozen=True, slots=True)
class Link:
    """Says that a request with this mark was put into this session."""

    mark: str
    """A digest, so it holds none of the request's text."""
    session: str
    parent: str | None
    opening: str
    """A digest of the prompts with which the conversation began."""
    time: float
    """When the request ended, in seconds since 1970."""
    team: str | None = None
    """That of the request, as in `Report`."""

    @property
    def is_offer(self) -> bool:
        """Whether the request that follows it takes it away."""
        return self.mark.startswith(OFFER)


class Links:
    """Some links, and the changes to them that are to be stored. A mark has at most one link to each session."""

    def __init__(self, known: Iterable[Link] = ()) -> None:
        self._by_mark: dict[str, dict[str, Link]] = defaultdict(dict)
        for link in known:
            self._by_mark[link.mark][link.session] = link
        self.added: set[Link] = set()
        self.removed: set[Link] = set()

    def of(self, mark: str) -> list[Link]:
        """The latest that were added."""
        return list(islice(reversed(self._by_mark.get(mark, {}).values()), MOST_COMPARED))

    def has(self, mark: str, session: str) -> bool:
        return session in self._by_mark.get(mark, ())

    def add(self, link: Link) -> None:
        if not self.has(link.mark, link.session):
            self._by_mark[link.mark][link.session] = link
            self.added.add(link)

    def remove(self, link: Link) -> None:
        del self._by_mark[link.mark][link.session]
        if link in self.added:
            self.added.remove(link)
        else:
            self.removed.add(link)
