"""Reads what `cline --json` prints."""

from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor.sources.harnesses.cline.log import tokens_of
from stallwatch.monitor.sources.harnesses.cline.tools import call_of, result_of
from stallwatch.monitor.sources.readers.base import Json, api_error, made_up_session, message
from stallwatch.monitor.text import digest

_ROLES = {"text": "agent", "reasoning": "reasoning"}


class ClineStream:
    """The events of one run. They have no prompt, and name neither the stored session nor, until the end, the model."""

    name: ClassVar[str] = "cline --json"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._root = ""
        self._position = ""
        self._reply: str | None = None

    @staticmethod
    def recognises(record: Json) -> bool:
        return "ts" in record and record.get("type") == "agent_event" and "type" in record["event"]

    def read(self, record: Json) -> Iterator[Json]:
        if record.get("type") not in ("agent_event", "run_result"):
            return
        event = record.get("event") or {}
        self._position = digest(self._position, record["ts"])
        envelope = {"v": 1, "origin": "stream", "time": record["ts"]}
        if not self._root:
            self._root = event.get("conversationId") or made_up_session("cline", None, record["ts"], self._source)
            facts = {"harness": "cline", "source": self._source, "headless": True}
            yield {"id": "session", **envelope, "session": self._root, "type": "session", **facts}
        envelope["session"] = self._root
        if event.get("parentAgentId"):
            envelope |= {"session": f"{self._root}:{event['agentId']}", "parent": self._root}
        drafts = self._agent_event(event) if event else self._run_result(record)
        for number, draft in enumerate(drafts):
            yield {"id": f"{self._position}.{number}", **envelope, **draft}

    def _agent_event(self, event: Json) -> Iterator[Json]:
        match event["type"], event.get("contentType"):
            case "iteration_start", _:
                self._reply = f"reply-{digest(self._root, self._position)}"
            case "usage", _:
                yield tokens_of(event) | {"reply": self._reply, "cost_usd": event.get("cost")}
            case "content_start", "tool":
                call = call_of(event["toolName"], event.get("input"))
                yield {"type": "call", "call_id": event["toolCallId"], "reply": self._reply, **call}
            case "content_end", "tool":
                error = event.get("error")
                result = result_of(event["toolName"], error or event.get("output"), failed=bool(error))
                yield {"type": "result", "call_id": event["toolCallId"], **result}
            case "content_end", "text" | "reasoning" as kind if event.get(kind):
                yield message(_ROLES[kind], event[kind], reply=self._reply)
            case "error", _ if not event.get("recoverable"):
                yield api_error(event["error"].get("message"))

    def _run_result(self, record: Json) -> Iterator[Json]:
        model = (record.get("model") or {}).get("id")
        yield {"type": "session", "model": model}
        if usage := record.get("usage"):
            yield tokens_of(usage) | {
                "total": True,
                "context": None,
                "model": model,
                "cost_usd": usage.get("totalCost"),
            }
        yield {"type": "end", "reason": record.get("finishReason")}
        self._root = ""
