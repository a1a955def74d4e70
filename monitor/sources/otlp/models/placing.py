"""Decides which session each report belongs to.

A request joins the conversation with which it has a call in common. A conversation's first requests may have no call
whose id is told, and two agents may begin with the very same words. Such a request leaves an *offer* with a digest of
what it said, and a request that has this in its history takes the offer away. So each of two equal agents gets one.

A new conversation is named by the first of these that applies:

1. Its record names a session. If that has a conversation with other tools already, the new one is a sub-agent's.
2. It is the first in a trace that stands for the agent's run. It gets the trace's id, as the spans of its tools do.
3. It gets a digest of its first call's id, which all its requests agree on even without the links.

One model gateway sends the requests of many teams, and anyone there can name any session. So a request joins no other
team's session, which would give its own team the right to read that.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from stallwatch.monitor.sources.links import OFFER, Link, Links
from stallwatch.monitor.sources.otlp.models.conversation import Conversation
from stallwatch.monitor.sources.otlp.models.gen_ai import CLIENT_LIBRARY
from stallwatch.monitor.sources.otlp.models.marks import LOOKED_BACK, RequestMarks, RunMarks, is_random
from stallwatch.monitor.sources.otlp.models.report import ModelRequest, Report
from stallwatch.monitor.text import digest

MADE_UP = "conversation-"
_OUR_OWN_NAME = re.compile(r"@|^conversation-[0-9a-f]{16}$|:[0-9a-f]{16}$")  # as this file makes them
OFFER_LASTS = 3600  # seconds between two requests of a conversation
OVERLAP = 5  # seconds; a gateway may end a request's span after the next has begun
_NANOSECONDS = 1e9


@dataclass(frozen=True)
class Place:
    """Where a report's events go."""

    session: str
    parent: str | None = None
    opening: str | None = None
    """A digest of the conversation's first prompts. None if no request has told the session's steps."""


def placing_of(report: Report) -> "Placing":
    return _plain_placing(report) if report.session is None or report.team is None else _TeamsPlacing(report)


def _plain_placing(report: Report) -> "Placing":
    request = report.request
    if request and request.conversation and request.is_an_agents:
        return _RequestPlacing(report, request, request.conversation)
    return Placing(report)


def place_all(placings: Sequence["Placing"], links: Links) -> list[Place | None]:
    """The place of each, or None if it has none. Agents' requests go first, since the others go by their links."""
    order = sorted(range(len(placings)), key=lambda number: placings[number].rank)
    places = {number: placings[number].place(links) for number in order}
    return [places[number] for number in range(len(placings))]


class Placing:
    """Places a report that is no request of an agent, by its call, its named session or its trace."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.rank = 2 if report.request else 1
        self._run = RunMarks(report)
        self._start = report.record.start / _NANOSECONDS
        self._end = report.record.end / _NANOSECONDS
        self._calls = [self._run.of_call(str(draft["call_id"])) for draft in report.drafts[:1] if draft.get("call_id")]

    def marks(self) -> Iterator[str]:
        """Those whose links `place` needs."""
        yield from (self._run.conversation, self._run.tool_spans, *self._calls)

    def place(self, links: Links) -> Place | None:
        report = self.report
        found = self._find(links, [*self._calls, self._run.conversation])
        is_needed = not found and (report.session or links.of(self._run.tool_spans))
        if report.request and report.record.scope.startswith(CLIENT_LIBRARY) and not is_needed:
            return None  # another library tells of the same request, or is about to
        if found:
            return Place(found.session, found.parent, found.opening)
        if not (report.session or report.trace_is_a_run):
            return None
        place = Place(report.session or report.record.trace, report.parent)
        if any(draft["type"] == "call" for draft in report.drafts):
            self._leave(links, place, [self._run.tool_spans])
        return place

    def _find(self, links: Links, marks: Iterable[str], since: float = -math.inf) -> Link | None:
        """By the first mark that has a link. Of several, the one that is nearest in time."""
        for mark in marks:
            if link := self._nearest(link for link in links.of(mark) if link.time >= since):
                return link
        return None

    def _nearest(self, links: Iterable[Link]) -> Link | None:
        return min(filter(self._may_join, links), key=lambda link: abs(link.time - self._start), default=None)

    def _may_join(self, link: Link) -> bool:
        """A fork has another's history under a name of its own. But only one record of a request may have the name."""
        if None not in (link.team, self.report.team) and link.team != self.report.team:
            return False
        return self.report.session in (None, link.session, link.parent) or link.session.startswith(MADE_UP)

    def _leave(self, links: Links, place: Place, marks: Iterable[str]) -> None:
        for mark in marks:
            links.add(Link(mark, place.session, place.parent, place.opening or "", self._end, self.report.team))


class _TeamsPlacing(Placing):
    """The first team to use a name keeps it. Another team's session gets the name with the team after it."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self._name = str(report.session)
        self._claim = digest("name", self._name)
        self._first = _plain_placing(report)
        self._other = _plain_placing(replace(report, session=f"{self._name}@{report.team}"))
        self.rank = self._first.rank

    def marks(self) -> Iterator[str]:
        yield from (self._claim, *self._first.marks(), *self._other.marks())

    def place(self, links: Links) -> Place | None:
        is_taken = any(link.team != self.report.team for link in links.of(self._claim))
        if is_taken or _OUR_OWN_NAME.search(self._name):
            return self._other.place(links)
        self._leave(links, Place(self._name), [self._claim])
        return self._first.place(links)


class _RequestPlacing(Placing):
    def __init__(self, report: Report, request: ModelRequest, conversation: Conversation) -> None:
        super().__init__(report)
        self.rank = 0
        self._request = request
        self._conversation = conversation
        self._marks = RequestMarks(report, request, conversation)
        self._agent = self._run.of_agent(request)
        has_ids = bool(conversation.last.call_ids)
        self._own = self._marks.of_opening_request(has_ids)
        # Two records that both have the ids go by those, since some relays give every reply one id.
        self._same_request = self._marks.of_opening_request(False) + (
            [] if has_ids else self._marks.of_opening_request(True)
        )
        contents = self._marks.contents
        self._said = contents[len(conversation.history) :]
        """Of its reply, unless the history has a call."""
        self._heard = contents[: len(conversation.history)][::-1][:LOOKED_BACK]

    def marks(self) -> Iterator[str]:
        yield from (self._run.conversation, self._agent, *self._marks.of_history, *self._marks.of_reply)
        yield from (*self._own, *self._same_request)
        yield from (_offer(side, content) for content in (*self._said, *self._heard) for side in ("said", "heard"))

    def place(self, links: Links) -> Place | None:
        known = self._find_earlier(links) or self._find_later(links)
        earlier = None
        later = None
        if not known:
            earlier = self._take(links, "said", self._heard, self._start - OFFER_LASTS, self._start + OVERLAP)
            later = self._take(links, "heard", self._said, self._end - OVERLAP, self._end + OFFER_LASTS)
        found = known or earlier or later
        place = Place(found.session, found.parent, found.opening) if found else self._new_place(links)
        if place is None:
            return None
        if not (known or later or self._conversation.last.call_ids):
            self._leave(links, place, (_offer("said", content) for content in self._said))
        if not found:
            self._leave(links, place, (_offer("heard", content) for content in self._heard))
        self._leave_marks(links, place)
        return place

    def _find_earlier(self, links: Links) -> Link | None:
        if not self._marks.counts_anew:
            return self._find(links, self._marks.of_history)
        # Another run may have left any of the marks, so only the time can tell. That may speak for an offer.
        marks = [*self._marks.of_history, *(_offer("said", content) for content in self._heard)]
        nearest = self._nearest(link for mark in marks for link in links.of(mark))
        return None if nearest and nearest.is_offer else nearest

    def _find_later(self, links: Links) -> Link | None:
        """What is only numbered may be an earlier run's, so then a link must be no older than the request."""
        ids = self._conversation.last.call_ids
        since = -math.inf if ids and is_random(ids[0]) else self._start
        reply_since = -math.inf if is_random(str(self._request.reply_id)) else self._start
        return self._find(links, self._marks.of_reply, since) or self._find(links, self._same_request, reply_since)

    def _take(self, links: Links, side: str, contents: list[str], since: float, until: float) -> Link | None:
        for content in contents:
            if taken := self._nearest(link for link in links.of(_offer(side, content)) if since <= link.time <= until):
                links.remove(taken)
                return taken
        return None

    def _new_place(self, links: Links) -> Place | None:
        report = self.report
        conversation = self._conversation
        first = self._find(links, [self._run.conversation])
        is_a_fragment = conversation.is_chained or not self._request.has_history
        if first and is_a_fragment:
            return Place(first.session, first.parent, first.opening)
        if report.session:
            if first and not report.parent and self._request.tools and not links.of(self._agent):
                return Place(f"{report.session}:{self._name()}", report.session, conversation.opening)
            return Place(report.session, report.parent, conversation.opening)
        if report.trace_is_a_run and report.record.trace and not first:
            return Place(report.record.trace, None, conversation.opening)
        if not self._request.has_history or (conversation.is_chained and self._request.has_item_ids):
            return None  # no other request could find it
        if not (conversation.history or conversation.last.has_reply):
            return None  # the request has failed, or its reply is in another span
        return Place(MADE_UP + self._name(), None, conversation.opening)

    def _name(self) -> str:
        with_ids = next((turn for turn in self._conversation.turns if turn.call_ids), None)
        if with_ids and not self._marks.counts_anew:
            mark = self._marks.of_turn(with_ids)[0]
            return mark if is_random(with_ids.calls[0].id) else digest(mark, self.report.team or "")
        return digest(self.report.record.trace, self.report.record.id)

    def _leave_marks(self, links: Links, place: Place) -> None:
        marks = self._marks
        self._leave(links, place, [*marks.of_reply, *self._own, *marks.twin, *marks.of_unseen_calls])
        for turn in reversed(marks.with_calls):
            if links.has(marks.of_turn(turn)[0], place.session):
                break
            self._leave(links, place, marks.of_turn(turn))
        if self.report.session or self.report.record.trace:
            self._leave(links, place, map(self._run.of_call, self._conversation.last.call_ids))
            if not links.of(self._run.conversation):
                self._leave(links, place, [self._run.conversation, *([self._agent] if self.report.session else [])])


def _offer(side: str, content: str) -> str:
    return OFFER + digest(side, content)
