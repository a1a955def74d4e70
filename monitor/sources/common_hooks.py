"""Translates hooks in the common spelling, which our plugins use and into which client/spelling.py puts some others.

A payload has `hook_event_name`, `session_id`, `cwd`, and for a sub-agent `agent_id`. One about a call has `tool_name`,
`tool_input`, perhaps `tool_use_id`, and afterwards `tool_response` or `error`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from stallwatch.client.outline import CHECKPOINT
from stallwatch.monitor.sources.readers.base import Json, api_error, found_by_forwarder, message, workplace
from stallwatch.monitor.sources.readers.provider import arguments_of

BLOCKED_BY = {"permission_prompt": "permission", "elicitation_dialog": "question"}  # by a notification's type
ANSWERS = ("elicitation_response", "elicitation_complete")


def plain_call(tool: str, given: object) -> Json:
    return {"tool": tool, "args": arguments_of(given)}


def turn_end(status: object, error: object, closing: str | None = None) -> Json:
    if status in ("error", "failed"):
        return api_error(error)
    return {"type": "interruption"} if status == "aborted" else {"type": "wait", "closing": closing}


@dataclass(frozen=True)
class CommonHooks:
    """What differs among the harnesses whose hooks have this spelling."""

    result_of: Callable[[Json], Json]
    """Gives the fields of the result in a payload."""
    call_of: Callable[[str, object], Json] = plain_call
    prompt_of: Callable[[str], str] = str
    """Takes off what the harness has put around a prompt."""
    subagent: str = "{root}:{agent}"
    """The name of a sub-agent's session, as in its log."""

    def translate(self, payload: Json) -> Iterator[Json]:
        root = payload["session_id"]
        agent = payload.get("agent_id")
        names = (
            {"session": self.subagent.format(root=root, agent=agent), "parent": root} if agent else {"session": root}
        )
        events = list(self._events(payload))
        if events or payload["hook_event_name"] in ("SessionStart", "SubagentStart", CHECKPOINT):
            for event in ({"id": "workplace", "type": "session", **workplace(payload.get("cwd"))}, *events):
                yield names | event

    def _events(self, payload: Json) -> Iterator[Json]:
        notice = payload.get("notification_type")
        match payload["hook_event_name"]:
            case "UserPromptSubmit":
                author = "machine" if payload.get("agent_id") else found_by_forwarder(payload).get("author")
                yield message("user", self.prompt_of(payload["prompt"]), author=author)
            case "PreToolUse":
                yield self._half("call", payload)
            case "PostToolUse" | "PostToolUseFailure":
                if payload.get("tool_use_id"):  # in case the first report was lost, or never made
                    yield self._half("call", payload)
                yield self._half("result", payload) | self.result_of(payload)
            case "PostCompact" | "PreCompact":
                yield {"type": "compaction"}
            case "PermissionRequest":
                call = self.call_of(payload["tool_name"], payload.get("tool_input"))
                yield {"type": "wait", "blocked_by": "permission", **call}
            case "Notification" if notice in BLOCKED_BY:
                yield {"type": "wait", "blocked_by": BLOCKED_BY[notice], "detail": payload.get("message")}
            case "Notification" if notice in ANSWERS:
                yield {"type": "answer"}
            case "Stop" if not payload.get("agent_id"):
                yield turn_end(payload.get("status"), payload.get("error"), payload.get("last_assistant_message"))
            case "StopFailure":
                yield api_error(payload.get("error_details") or payload.get("error"))
            case "SubagentStop" if payload.get("agent_id"):
                yield {"type": "end", "reason": "end_turn"}
            case "SessionEnd":
                yield {"type": "end", "reason": payload.get("reason")}

    def _half(self, type: str, payload: Json) -> Json:
        """A result repeats its call only where no id ties the two."""
        id = payload.get("tool_use_id")
        call = self.call_of(payload["tool_name"], payload.get("tool_input")) if type == "call" or not id else {}
        return {"id": id and f"{id}.{type}", "type": type, "call_id": id, **call}
