"""Makes the events of reports that have found their places.

An event's id is made from a call's id or a turn's place, so all requests of a conversation give the same one.
"""

from collections.abc import Container, Iterator

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import UNTOLD
from stallwatch.monitor.sources.otlp.fields import said
from stallwatch.monitor.sources.otlp.models.conversation import Conversation, ToolCall, Turn, text_in
from stallwatch.monitor.sources.otlp.models.gen_ai import CLIENT_LIBRARY, setting
from stallwatch.monitor.sources.otlp.models.placing import Place
from stallwatch.monitor.sources.otlp.models.report import ModelRequest, Report
from stallwatch.monitor.sources.otlp.unread import NO_MESSAGES
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.sources.readers.provider import arguments_of
from stallwatch.monitor.text import digest

MAX_TURNS = 2000  # of a history that is new to us, the latest
MAX_AWAITED = 128  # calls of one reply with which the spans of tools are compared
LONGEST_ID = 200  # characters; a longer one does not fit into an event's


class Telling:
    """Tells the reports of one export, in the order of their start.

    `passed_on` has the keys of the turns and settings that need not be told again. `told` gets those told now.
    """

    def __init__(self, passed_on: Container[str]) -> None:
        self.told: set[str] = set()
        self._passed_on = passed_on
        self._latest: dict[str, int] = {}
        """By session, the time of its last event."""
        self._awaited: dict[str, list[ToolCall]] = {}
        """By session, the calls of the last reply that no tool's span has been matched with."""

    def tell(self, report: Report, place: Place | None) -> Iterator[Json | UserError]:
        request = report.request
        if place is None:
            if request and _lacks_messages(request) and not report.record.scope.startswith(CLIENT_LIBRARY):
                yield UserError(NO_MESSAGES)
            return
        drafts = self._of_request(report, request, place) if request else self._of_other(report, place)
        for draft in drafts:
            yield draft | {"session": place.session, "parent": place.parent}

    def _of_request(self, report: Report, request: ModelRequest, place: Place) -> Iterator[Json]:
        record = report.record
        conversation = request.conversation
        # A result must follow its call, though spans overlap and two libraries have two clocks.
        start = max(record.start, self._latest.get(place.session, 0))
        end = max(record.end, start)
        # Beside an agent's conversation, any other request only costs.
        if request.is_an_agents or place.opening is None:
            fixed = list(setting(request.tools, conversation))
            if self._is_new(digest(place.session, repr(fixed))):
                yield from (draft | {"time": start} for draft in fixed)
            if conversation:
                self._latest[place.session] = end
                yield from (draft | {"time": start} for draft in self._input(request, conversation, place))
                yield from (draft | {"time": end} for draft in _own_reply(request, conversation.last))
                self._awaited[place.session] = [call for call in conversation.last.calls[:MAX_AWAITED] if call.id]
        if request.usage:
            yield _usage(request, request.usage, record.id) | {"time": end}
        elif request.model and place.opening is None:
            yield {"type": "session", "model": request.model}

    def _input(self, request: ModelRequest, conversation: Conversation, place: Place) -> Iterator[Json]:
        """The history, from the last turn whose input has been passed on."""
        turns = conversation.turns[-MAX_TURNS:] if request.is_an_agents else conversation.turns[-1:]
        first_new = len(turns)
        while first_new and self._is_new(_key(place.session, turns[first_new - 1])):
            first_new -= 1
        if 0 < first_new < len(turns):
            yield from _reply(turns[first_new - 1])
        for turn in turns[first_new:]:
            # What stands where a history was cut is a summary or a note, and no prompt.
            is_cut = turn is conversation.turns[0] and conversation.history and conversation.opening != place.opening
            yield from _results(turn, has_ids=not (request.has_item_ids and conversation.is_chained))
            if not is_cut:
                yield from _prompts(turn)
            if turn is not conversation.last:
                yield from _reply(turn)

    def _is_new(self, key: str) -> bool:
        """From now on it is not."""
        if key in self.told or key in self._passed_on:
            return False
        self.told.add(key)
        return True

    def _of_other(self, report: Report, place: Place) -> Iterator[Json]:
        """Where the requests tell the steps, a tool's span mostly only adds to them, such as that the call failed."""
        drafts = report.drafts
        if place.opening is None or any(draft.get("hearsay") for draft in drafts):
            yield from drafts
        elif drafts[0]["type"] != "call":
            yield from (draft for draft in drafts if draft["type"] != "message")
        elif report.is_exact and drafts[0]["call_id"] and drafts[0]["args"] is not None and drafts[1]["output"]:
            yield from drafts
        elif call_id := drafts[0]["call_id"] or self._match(drafts[0], self._awaited.get(place.session, [])):
            known = {name: drafts[1][name] for name in ("type", "status", "exit_code", "duration")}
            yield known | {"id": f"result:{_short(str(call_id))}", "only_adds": True}

    @staticmethod
    def _match(span: Json, awaited: list[ToolCall]) -> str | None:
        """The id of the call that a tool's span without one is about."""
        calls = [call for call in awaited if call.tool == span["tool"]]
        if len(calls) > 1:
            calls = [call for call in calls if arguments_of(call.arguments) == span["args"]]
        if not calls:
            return None
        awaited.remove(calls[0])
        return calls[0].id


def _lacks_messages(request: ModelRequest) -> bool:
    """Otherwise it has no place since it is a chat, which is no fault."""
    return request.conversation is None or not request.has_history or request.conversation.is_chained


def _key(session: str, turn: Turn) -> str:
    return digest(session, turn.place, *turn.prompts)


def _short(id: str) -> str:
    return id if len(id) <= LONGEST_ID else digest(id)


def _results(turn: Turn, has_ids: bool) -> Iterator[Json]:
    for result in turn.results:
        if id := _short(result.id):
            status = None if result.is_error is None else "error" if result.is_error else "ok"
            told = {"call_id": id if has_ids else None, "output": text_in(result.content), "status": status}
            yield {"type": "result", "id": f"result:{id}", **told}


def _prompts(turn: Turn) -> Iterator[Json]:
    """Text beside results was added by the loop that collected them."""
    if text := "\n\n".join(turn.prompts):
        yield said("harness" if turn.results else "user", text) | {"id": f"prompt:{digest(turn.place, text)}"}


def _reply(turn: Turn, is_an_agents: bool = True) -> Iterator[Json]:
    if len(turn.call_ids) < len(turn.calls):
        return  # the next request tells it with the ids
    reply = digest(*turn.call_ids) if turn.calls else digest(turn.place, *turn.prompts, "".join(turn.words))
    for role, texts in (("reasoning", turn.reasoning), ("agent", turn.words)):
        if texts:
            yield said(role, "\n".join(texts)) | {"id": f"{role}:{reply}", "reply": reply}
    for call in turn.calls:
        id = _short(call.id)
        args = {UNTOLD: id} if call.arguments is None else arguments_of(call.arguments)
        yield {"type": "call", "id": f"call:{id}", "call_id": id, "tool": call.tool, "args": args, "reply": reply}
    if is_an_agents and turn.words and not turn.calls:
        yield {"type": "wait", "id": f"wait:{reply}"}


def _own_reply(request: ModelRequest, turn: Turn) -> Iterator[Json]:
    yield from _reply(turn, request.is_an_agents)
    if request.is_an_agents and request.has_stopped and not (turn.calls or turn.words):
        yield {"type": "wait", "id": f"wait:{digest(turn.place, *turn.prompts)}"}


def _usage(request: ModelRequest, usage: Json, span: str) -> Json:
    """Two records of one request give the same `reply`, by which the engine counts it once."""
    conversation = request.conversation if request.has_history else None
    position = digest(conversation.last.place, *conversation.last.prompts) if conversation else span
    reply = str(request.reply_id or "resp_")
    if reply.startswith("resp_") and (conversation or not request.reply_id):
        # A gateway gives a reply of the Responses API an id of its own.
        reply = digest(position, str(usage.get("context")), str(usage.get("output")))
    return usage | {"id": f"usage:{digest(reply, position)}", "reply": _short(reply), "model": request.model}
