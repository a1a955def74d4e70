"""Reads the events of the OpenHands SDK."""

from collections import Counter
from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.readers.base import Json, Parts, enveloped, text_of, workplace
from stallwatch.monitor.sources.readers.provider import made_up_reply, tools_of, usage_of, words_of

STATE_UPDATE = "ConversationStateUpdateEvent"
TOKEN_COUNTS = ("prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens")
_ENDED = ("finished", "error", "stuck")
_WAITING = ("paused", "waiting_for_confirmation")


class OpenHandsSdk:
    """The events of one conversation of the OpenHands SDK."""

    name: ClassVar[str] = "OpenHands SDK"
    document_marks: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str) -> None:
        self._source = source
        self._events: SdkEvents | None = None

    @staticmethod
    def recognises(record: Json) -> bool:
        is_event = str(record.get("kind")).endswith(("Event", "Observation", "Condensation"))
        return is_event and "id" in record and record.get("source") in ("agent", "user", "environment", "hook")

    def read(self, record: Json) -> Iterator[Json]:
        if "kind" not in record:
            return
        if self._events is None:
            # Only the whole state names the conversation. Without it, the first event's random id stands in.
            self._events = SdkEvents(str(_state_in(record).get("id") or record["id"]))
            facts = {"type": "session", "harness": "openhands", "source": self._source}
            yield from enveloped([("session", facts)], self._events.session, 0)
        yield from self._events.read(record)


class SdkEvents:
    """The SDK's events of one session, whether they come from a log of their own or from an evaluation."""

    def __init__(self, session: str) -> None:
        self.session = session
        self._calls: Recent[str, str] = Recent(limit=1024)
        """By the id of an action's event, that of its call."""
        self._refused: Recent[str, bool] = Recent(limit=128)
        """The malformed calls whose errors have yet to come."""
        self._counted: Recent[str, Counter[str]] = Recent(limit=32)
        """By model in use, the totals that were last counted."""

    def read(self, event: Json) -> Iterator[Json]:
        yield from enveloped(self._parts(event), self.session, event["id"], event.get("timestamp"))
        for name, metrics in metrics_in(_state_in(event)).items():
            yield from enveloped(self._usage(name, metrics), self.session, "usage", event.get("timestamp"))

    def _parts(self, event: Json) -> Parts:
        match event["kind"]:
            case "SystemPromptEvent":
                yield "rule", {"type": "rule", "name": "system prompt", "text": event["system_prompt"]["text"]}
                if context := event.get("dynamic_context"):
                    yield "context", {"type": "rule", "name": "dynamic context", "text": context["text"]}
                yield from tools_of(event.get("tools"))
            case "MessageEvent":
                yield from _message(event)
            case "ActionEvent":
                yield from self._action(event)
            case "ObservationEvent":
                yield "result", {"type": "result", "call_id": event["tool_call_id"], **_observed(event["observation"])}
                if event["observation"].get("kind") == "FinishObservation":
                    yield "end", {"type": "end", "reason": "finished"}
            case "UserRejectObservation":
                status = "blocked" if event.get("rejection_source") == "hook" else "declined"
                result = {"call_id": event["tool_call_id"], "output": event.get("rejection_reason"), "status": status}
                yield "result", {"type": "result", **result}
            case "AgentErrorEvent":
                id = event.get("tool_call_id")
                if id is None or self._refused.pop(id, False):
                    yield "error", {"type": "message", "role": "harness", "text": event["error"]}
                else:
                    yield "result", {"type": "result", "call_id": id, "output": event["error"], "status": "error"}
            case "Condensation":
                cleared = [self._calls[id] for id in event.get("forgotten_event_ids") or [] if id in self._calls]
                yield "compaction", {"type": "compaction", "cleared": cleared or None}
                if event.get("summary"):
                    yield "summary", {"type": "message", "role": "summary", "text": event["summary"]}
            case "PauseEvent" | "InterruptEvent":
                yield "interruption", {"type": "interruption"}
            case "ConversationErrorEvent":
                yield "end", {"type": "end", "reason": event.get("code"), "detail": event.get("detail")}
            case "ConversationStateUpdateEvent":
                yield from _state(_state_in(event))

    def _action(self, event: Json) -> Parts:
        reply = event.get("llm_response_id")
        id = event["tool_call_id"]
        yield from words_of(reply, event.get("reasoning_content"), event.get("thought"))
        if event.get("action") is None:  # the call was malformed, and an error follows
            self._refused.swap(id, True)
            return
        self._calls.swap(event["id"], id)
        args = {name: value for name, value in event["action"].items() if name != "kind" and value is not None}
        yield "call", {"type": "call", "call_id": id, "tool": event["tool_name"], "args": args, "reply": reply}

    def _usage(self, name: str, metrics: Json) -> Parts:
        """The state holds running totals for each model in use. What they grew by is the last request."""
        tokens = metrics.get("accumulated_token_usage") or {}
        totals = Counter({count: tokens.get(count) or 0 for count in TOKEN_COUNTS})
        totals["cost"] = metrics.get("accumulated_cost") or 0
        counted = self._counted.get(name, Counter())
        if totals["prompt_tokens"] <= counted["prompt_tokens"]:
            return
        self._counted.swap(name, totals | counted)
        grown = totals - counted
        position = f"{name}.{totals['prompt_tokens']}"  # the same, whichever update tells of this request
        reply = tokens.get("response_id") or made_up_reply(self.session, position)
        usage = usage_of({count: grown[count] for count in totals}, reply, tokens.get("model") or None)
        is_one_request = grown["prompt_tokens"] + grown["completion_tokens"] == tokens.get("per_turn_token")
        yield position, usage if is_one_request else usage | {"context": None}


def _state_in(event: Json) -> Json:
    if event["kind"] != STATE_UPDATE:
        return {}
    return dict(event["value"]) if event["key"] == "full_state" else {event["key"]: event["value"]}


def _state(state: Json) -> Parts:
    if state.get("agent") or state.get("workspace"):
        model = ((state.get("agent") or {}).get("llm") or {}).get("model")
        cwd = (state.get("workspace") or {}).get("working_dir")
        yield "session", {"type": "session", "model": model, **workplace(cwd)}
    status = state.get("execution_status")
    if status in _ENDED:
        yield "end", {"type": "end", "reason": status}
    elif status in _WAITING:
        yield "wait", {"type": "wait", "blocked_by": "permission" if status == "waiting_for_confirmation" else None}


def metrics_in(state: Json) -> Json:
    stats = state.get("stats") or {}
    return dict(stats.get("usage_to_metrics") or stats.get("service_to_metrics") or {})


def _message(event: Json) -> Parts:
    message = event["llm_message"]
    if event["source"] == "agent":
        yield from words_of(event.get("llm_response_id"), message.get("reasoning_content"), message["content"])
        if message["content"]:
            yield "wait", {"type": "wait"}
        return
    role = "user" if event["source"] == "user" else "harness"
    yield "message", {"type": "message", "role": role, "text": text_of(message["content"])}
    if added := text_of(event.get("extended_content")):
        yield "added", {"type": "message", "role": "harness", "text": added}


def _observed(observation: Json) -> Json:
    """Early releases had `output` or `message`, and `error` as a flag or as text."""
    error = observation.get("is_error", observation.get("error"))
    texts = (observation.get("content"), observation.get("output"), observation.get("message"))
    output = error if error and isinstance(error, str) else text_of(next(filter(None, texts), None))
    code = exit_code_of(observation)
    status = None
    if error or observation.get("timeout") or code:
        status = "error"
    elif error is not None:
        status = "ok"
    return {"output": output, "exit_code": code, "status": status}


def exit_code_of(fields: Json) -> int | None:
    """-1 says that the command is still running."""
    code = fields.get("exit_code")
    if code is None:
        code = (fields.get("metadata") or {}).get("exit_code")
    return None if code in (None, -1) else int(code)
