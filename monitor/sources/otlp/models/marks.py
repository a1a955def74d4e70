"""The marks by which the records of one conversation know each other. Each is a digest."""

import re
from collections.abc import Iterator
from functools import cached_property

from stallwatch.monitor.sources.otlp.models.conversation import Conversation, ToolCall, Turn
from stallwatch.monitor.sources.otlp.models.report import ModelRequest, Report
from stallwatch.monitor.sources.readers.provider import arguments_of
from stallwatch.monitor.text import canonical, digest

LOOKED_BACK = 8  # turns with calls. A request mostly finds the one before it, unless that was lost or overtaken.
_COUNTER = re.compile(r"[^\d#]{0,80}(\d{0,6})(?:\D\d{1,6}){0,2}", re.ASCII)


def is_random(id: str) -> bool:
    """Whether an id is found in no other run.

    >>> is_random("call_8xPq3vN0"), is_random("call_12"), is_random("functions.bash:0")
    (True, False, False)
    """
    return not _COUNTER.fullmatch(id)


class RunMarks:
    """The marks of the trace or the named session that a record is in."""

    def __init__(self, report: Report) -> None:
        self._trace = report.record.trace
        self._run = f"named {report.session}" if report.session else f"trace {self._trace}"
        self.conversation = digest("conversation", self._run)
        """Leads to its first conversation."""
        self.tool_spans = digest("tool spans", self._run)

    def of_call(self, id: str) -> str:
        """By which a tool's span finds its call."""
        return digest("call", id) if is_random(id) else digest("call", id, self._run)

    def of_agent(self, request: ModelRequest) -> str:
        """Leads to the first conversation, if that was offered the same tools."""
        names = sorted(str((tool.get("function") or tool).get("name")) for tool in request.tools)
        return digest("agent", self._run, *names)


class RequestMarks:
    """The marks of one request of an agent."""

    def __init__(self, report: Report, request: ModelRequest, conversation: Conversation) -> None:
        self._record = report.record
        self._request = request
        self._conversation = conversation
        self._opening = conversation.opening
        self.with_calls = [turn for turn in conversation.history if turn.call_ids]
        """The turns of its history that have calls."""
        first = next((turn.call_ids[0] for turn in conversation.turns if turn.call_ids), "")
        counter = _COUNTER.fullmatch(first)
        self.counts_anew = bool(first and counter and int(counter[1] or 0) <= 1)
        """Its calls are numbered from the start, so another run may well have the same ids."""
        self.twin = [digest("twin", self._record.trace, request.twin)] if request.twin else []

    def of_turn(self, turn: Turn) -> list[str]:
        """The surest first. An id that is no more than a number counts only with what the call did."""
        call = turn.calls[0]
        if is_random(call.id):
            return [digest("call", call.id)]
        alike = digest("call", call.id, _content(call))
        return [digest(alike, self._opening), *([] if self.counts_anew else [alike])]

    @cached_property
    def of_history(self) -> list[str]:
        """What earlier requests have left, the latest first."""
        turns = [*reversed(self.with_calls[-LOOKED_BACK:]), *self.with_calls[:-LOOKED_BACK][:1]]
        marks = [mark for turn in turns for mark in self.of_turn(turn)]
        return [*marks, *self.of_unseen_calls, *self.twin]

    @cached_property
    def of_unseen_calls(self) -> list[str]:
        """Of the results that it begins with, where the provider keeps the calls."""
        return [digest("call", result.id) for result in self._conversation.turns[0].results[:1] if result.id]

    @cached_property
    def of_reply(self) -> list[str]:
        """What a later request has left, or another record of the same one."""
        turn = self._conversation.last
        if not turn.call_ids:
            return []
        may_be_chained = str(self._request.reply_id).startswith("resp_")
        return [*self.of_turn(turn), *(digest("call", id) for id in turn.call_ids if may_be_chained)]

    def of_opening_request(self, has_call_ids: bool) -> list[str]:
        """Before the history has a call, two records of one request have only the reply's id in common."""
        if self.with_calls or not self._conversation.last.has_reply:
            return []
        return [digest("reply", str(self._request.reply_id or self._record.id), self._opening, str(has_call_ids))]

    @cached_property
    def contents(self) -> list[str]:
        """For each turn up to the first with calls, a digest of all that was said up to its end."""
        return list(self._contents())

    def _contents(self) -> Iterator[str]:
        so_far = ""
        for turn in self._conversation.turns:
            if turn.results or not turn.has_reply:
                return
            so_far = digest(so_far, *turn.prompts, *([*map(_content, turn.calls)] or ["".join(turn.words)]))
            yield so_far
            if turn.calls:
                return


def _content(call: ToolCall) -> str:
    try:
        return digest(call.tool, canonical(arguments_of(call.arguments)))
    except RecursionError:
        return digest(call.tool)
