"""Leaves out the threads that a harness runs on the side, such as one that writes a session's title.

Only a thread's first record shows that it is one, and its other records come later, to any gateway. So a link says it.
A thread that calls a tool is an agent after all, and counts from then on.
"""

from collections.abc import Iterator

from stallwatch.monitor.sources.links import Link, Links
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.text import digest

_NANOSECONDS_A_SECOND = 1e9


class Asides:
    """The threads of one export that may be asides.

    A dialect sets `is_aside` on each draft of such a thread: to True where the record shows it, and else to False.
    """

    def __init__(self, drafts: list[Json]) -> None:
        self._threads: dict[str, float] = {}
        """With their times."""
        self._shown: set[str] = set()
        self._working: set[str] = set()
        for draft in drafts:
            if "is_aside" in draft:
                self._threads[draft["session"]] = draft["time"] / _NANOSECONDS_A_SECOND
            if draft.pop("is_aside", False):
                self._shown.add(draft["session"])
            if draft["type"] == "call" or "parent" in draft:
                self._working.add(draft["session"])

    def marks(self) -> Iterator[str]:
        return (digest(state, thread) for thread in self._threads for state in ("aside", "working"))

    def hidden(self, links: Links) -> set[str]:
        hidden = set()
        for thread, time in self._threads.items():
            aside = digest("aside", thread)
            working = digest("working", thread)
            if thread in self._shown:
                links.add(Link(aside, thread, None, "", time))
            if thread in self._working and links.of(aside):
                links.add(Link(working, thread, None, "", time))
            if links.of(aside) and not links.of(working):
                hidden.add(thread)
        return hidden
