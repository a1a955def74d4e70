"""Reads OpenHands' actions and observations from before its SDK, and the output of its evaluations."""

from collections.abc import Iterator
from typing import Any, ClassVar

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.sources.harnesses.openhands.sdk_log import OpenHandsSdk, SdkEvents, exit_code_of
from stallwatch.monitor.sources.readers.base import Json, Parts, enveloped, guarded, made_up_session
from stallwatch.monitor.sources.readers.provider import (
    arguments_of,
    made_up_reply,
    tools_of,
    usage_of,
    with_cost,
    words_of,
)

_NO_CALLS = ("null", "recall", "change_agent_state", "condensation_request")
# The names that these actions got when they became tools.
_TOOLS = {"run": "execute_bash", "run_ipython": "execute_ipython_cell"}
_ENDED = ("finished", "rejected", "stopped", "error")
_WAITING = ("awaiting_user_input", "awaiting_user_confirmation", "paused")


class OpenHands:
    """OpenHands' events from before its SDK, and an evaluation's `output.jsonl` from before or after."""

    name: ClassVar[str] = "OpenHands"
    document_marks: ClassVar[tuple[str, ...]] = ('"observation":',)

    def __init__(self, source: str) -> None:
        self._source = source
        self._events: _Events | None = None

    @staticmethod
    def recognises(record: Json) -> bool:
        if not isinstance(record.get("history"), list):
            return _is_event(record)
        first = next(_flattened(record["history"]), None)
        return isinstance(first, dict) and (_is_event(first) or OpenHandsSdk.recognises(first))

    def read(self, record: Json) -> Iterator[Json | UserError]:
        if "history" in record:
            yield from self._run(record)
        elif "action" in record or "observation" in record:
            if self._events is None:
                self._events = _Events(self._session(record, None))
                yield from enveloped(self._facts({}), self._events.session, "run")
            yield from self._events.read(record)

    def _session(self, first: Any, task: object) -> str:
        time = first.get("timestamp") if isinstance(first, dict) else None
        return made_up_session("openhands", (task, first), time, self._source)

    def _run(self, run: Json) -> Iterator[Json | UserError]:
        history = list(_flattened(run["history"] or []))
        metrics = run.get("metrics") or {}
        # A run that broke before its first event has no history. It is still a session, of no steps.
        session = self._session(history[0] if history else None, run.get("instance_id"))
        is_sdk = any(isinstance(event, dict) and "kind" in event for event in history)
        events = SdkEvents(session) if is_sdk else _Events(session)
        drafts: list[Json | UserError] = []
        drafts += guarded("the run's metadata", enveloped(self._facts(run), session, "run"))
        for number, event in enumerate(history, 1):
            drafts += guarded(f"event {number} of the history", events.read(event))
        itemised = _with_requests(drafts, metrics, session)
        yield from with_cost(itemised, metrics.get("accumulated_cost"))
        yield from enveloped(_ending(run), session, "run")

    def _facts(self, run: Json) -> Parts:
        metadata = run.get("metadata") or {}
        instance = run.get("instance") or {}
        llm = metadata.get("llm_config") or metadata.get("llm") or {}
        facts = {
            "harness": "openhands",
            "model": llm.get("model") or metadata.get("model_name"),
            "task": str(run["instance_id"]) if "instance_id" in run else None,
            "repository": instance.get("repo"),
            "base_commit": instance.get("base_commit"),
            "source": self._source,
        }
        yield "session", {"type": "session", **facts}


class _Events:
    """The actions and observations of one session."""

    def __init__(self, session: str) -> None:
        self.session = session
        self._number = 0
        self._calls: Recent[str | None, bool] = Recent(limit=128)
        self._last_call: str | None = None
        self._reply: str | None = None
        self._cost = 0.0

    def read(self, event: Json) -> Iterator[Json]:
        self._number += 1
        id = str(event.get("id", f"event{self._number}"))
        parts = self._action(event, id) if "action" in event else self._observation(event)
        yield from enveloped(parts, self.session, id, event.get("timestamp"))

    def _action(self, event: Json, id: str) -> Parts:
        action = event["action"]
        args = event.get("args") or {}
        self._last_call = None
        if action == "system":
            yield "version", {"type": "session", "harness_version": args.get("openhands_version")}
            yield "rule", {"type": "rule", "name": "system prompt", "text": args["content"]}
            yield from tools_of(args.get("tools"))
        elif action == "condensation":
            yield "compaction", {"type": "compaction"}
            if args.get("summary"):
                yield "summary", {"type": "message", "role": "summary", "text": args["summary"]}
        elif action == "message" and event.get("source") == "user":
            yield "message", {"type": "message", "role": "user", "text": args["content"]}
        elif action not in _NO_CALLS and event.get("source") in ("agent", None):
            yield from self._reply_part(event, id, action, args)

    def _reply_part(self, event: Json, id: str, action: str, args: Json) -> Parts:
        metadata = event.get("tool_call_metadata") or {}
        response = metadata.get("model_response") or {}
        reply = response.get("id") or made_up_reply(self.session, id)
        if reply != self._reply:  # each call of a reply repeats it
            self._reply = reply
            yield from self._usage(event, response, reply)
        if action == "message":
            yield from words_of(reply, None, args["content"])
            if args.get("wait_for_response"):
                yield "wait", {"type": "wait"}
            return
        own_args = {name: value for name, value in args.items() if name != "thought" or action == "think"}
        if action != "think":
            yield from words_of(reply, None, args.get("thought"))
        tool = metadata.get("function_name") or _TOOLS.get(action, action)
        written = _as_written(response, metadata.get("tool_call_id"))
        self._calls.swap(id, True)
        self._last_call = id
        call = {"call_id": id, "tool": tool, "args": own_args if written is None else written, "reply": reply}
        yield "call", {"type": "call", **call}
        if action == "finish":
            yield "end", {"type": "end", "reason": "finished"}

    def _usage(self, event: Json, response: Json, reply: str) -> Parts:
        so_far = (event.get("llm_metrics") or {}).get("accumulated_cost") or 0
        cost = max(0, so_far - self._cost)
        self._cost = max(so_far, self._cost)
        if response.get("usage") or cost:
            usage = usage_of(response.get("usage") or {}, reply, response.get("model"))
            yield "usage", usage | {"cost_usd": cost or usage["cost_usd"]}

    def _cause(self, observation: Json) -> str | None:
        """The id of the action that it answers."""
        if observation.get("cause") is not None:
            return str(observation["cause"])
        # The oldest files have no `cause` and no `id`: there an observation stands right after its action.
        return None if "id" in observation else self._last_call

    def _observation(self, event: Json) -> Parts:
        kind = event["observation"]
        extras = event.get("extras") or {}
        cause = self._cause(event)
        if kind == "agent_state_changed":
            if extras.get("agent_state") in _ENDED:
                yield "end", {"type": "end", "reason": extras["agent_state"]}
            elif extras.get("agent_state") in _WAITING:
                needs_permission = extras["agent_state"] == "awaiting_user_confirmation"
                yield "wait", {"type": "wait", "blocked_by": "permission" if needs_permission else None}
        elif kind != "null" and self._calls.pop(cause, False):
            yield "result", {"type": "result", "call_id": cause, **_observed(kind, event["content"], extras)}
        elif kind == "error":  # all that a malformed call leaves
            yield "message", {"type": "message", "role": "harness", "text": event["content"]}
        elif kind == "recall":
            texts = {known["name"]: known["content"] for known in extras.get("microagent_knowledge") or []}
            for index, (name, text) in enumerate({"repository": extras.get("repo_instructions"), **texts}.items()):
                if text:
                    yield f"rule{index}", {"type": "rule", "name": f"microagent {name}", "text": text}


def _is_event(record: Json) -> bool:
    is_action = isinstance(record.get("action"), str) and "args" in record
    is_observation = isinstance(record.get("observation"), str) and "extras" in record
    return (is_action or is_observation) and ("message" in record or {"id", "source", "timestamp"} <= record.keys())


def _flattened(history: list[Any]) -> Iterator[Any]:
    """Older evaluations hold pairs of an action and its observation."""
    for entry in history:
        if isinstance(entry, list):
            yield from entry
        else:
            yield entry


def _as_written(response: Json, call_id: object) -> Json | None:
    """An action's `args` are the harness's translation, which may lack what the model wrote."""
    calls = (response.get("choices") or [{}])[0].get("message", {}).get("tool_calls") or []
    return next((arguments_of(call["function"]["arguments"]) for call in calls if call.get("id") == call_id), None)


def _observed(kind: str, content: str, extras: Json) -> Json:
    output = extras.get("formatted_output_and_error") or content
    failed = kind == "error" or (kind != "run" and output.startswith("ERROR:")) or extras.get("error") is True
    status = None
    if failed:
        status = "error"
        output = output.removeprefix("ERROR:\n")
    if kind == "user_rejected":
        status = "declined"
    return {"output": output, "status": status, "exit_code": exit_code_of(extras)}


def _with_requests(drafts: list[Json | UserError], metrics: Json, session: str) -> Iterator[Json | UserError]:
    """An evaluation's metrics also count the requests that left no action, so they replace the events' own usage."""
    requests: dict[str, Json] = {}
    for index, tokens in enumerate(metrics.get("token_usages") or []):
        reply = tokens.get("response_id")
        if not reply or reply in requests:
            reply = made_up_reply(session, f"request{index}")
        [requests[reply]] = enveloped([("usage", usage_of(tokens, reply, tokens.get("model")))], session, reply)
    if not requests and metrics.get("accumulated_cost") and not any(map(_is_usage, drafts)):
        reply = made_up_reply(session, "total")
        [requests[reply]] = enveloped([("usage", {"type": "usage", "reply": reply})], session, reply)
    replaced = bool(requests)
    for draft in drafts:
        if isinstance(draft, dict) and isinstance(draft.get("reply"), str) and draft["reply"] in requests:
            yield requests.pop(draft["reply"])
        if not (replaced and _is_usage(draft)):
            yield draft
    yield from requests.values()


def _is_usage(draft: Json | UserError) -> bool:
    return isinstance(draft, dict) and draft["type"] == "usage"


def _ending(run: Json) -> Parts:
    error = str(run["error"]) if run.get("error") else None
    yield "end", {"type": "end", "reason": "error" if error else "finished", "detail": error}
    resolved = (run.get("report") or (run.get("test_result") or {}).get("report") or {}).get("resolved")
    if isinstance(resolved, bool):  # added by the benchmark's own evaluation
        yield "outcome", {"type": "outcome", "outcome": "pass" if resolved else "fail"}
