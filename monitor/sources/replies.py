"""What each harness's hooks can carry out, and the reply that makes them do it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from stallwatch.monitor.events import SignalAction

Json = dict[str, Any]

LONGEST_ERROR = 50_000  # characters, so that the reply stays within what the forwarder reads
BEFORE_A_CALL: tuple[SignalAction, ...] = ("nudge", "deny", "pause", "resume", "stop")
BETWEEN_CALLS: tuple[SignalAction, ...] = ("nudge", "resume", "stop")
_BARS: tuple[SignalAction, ...] = ("deny", "pause", "stop")
_WORDS_ONLY: tuple[SignalAction, ...] = ("nudge", "resume")


@dataclass(frozen=True)
class Orders:
    """Each is the text for the agent."""

    nudge: str | None = None
    deny: str | None = None
    stop: str | None = None
    hold: bool = False
    """The call is denied for a pause, so a client that can wait should ask again instead."""


@dataclass(frozen=True)
class ReplyDialect:
    moments: Mapping[str, tuple[SignalAction, ...]]
    """By hook, the signals that the harness obeys in its reply."""
    words: Callable[[Json, Orders], Json]
    notes: Mapping[str, str] = field(default_factory=dict)
    """By action, where the harness does less than the name says."""

    def reply(self, payload: Json, orders: Orders) -> Json:
        return self.words(payload, orders) | ({"stallwatch": "hold"} if orders.hold else {})


def _claude_code(payload: Json, orders: Orders) -> Json:
    # Before a call, `continue: false` alone would let it run.
    return _codex(payload, orders) | ({"continue": False, "stopReason": orders.stop} if orders.stop else {})


def _codex(payload: Json, orders: Orders) -> Json:
    """Never `continue: false`, which stops nothing and cancels a denial."""
    hook = hook_name(payload)
    specific = {"additionalContext": orders.nudge} if orders.nudge else {}
    if hook == "PreToolUse" and (reason := orders.stop or orders.deny):
        specific |= {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": hook, **specific}} if specific else {}


def _gemini_cli(payload: Json, orders: Orders) -> Json:
    if orders.stop:
        return {"continue": False, "stopReason": orders.stop}
    match payload:
        # Added context is dropped from a call that has failed. Only a new error in place of its own gets through.
        case {"tool_response": {"error": {"message": str(error)}}} if orders.nudge:
            return {"decision": "deny", "reason": f"{error[:LONGEST_ERROR]}\n\n{orders.nudge}"}
    return {"decision": "deny", "reason": orders.deny} if orders.deny else _codex(payload, orders)


def _plain(_payload: Json, orders: Orders) -> Json:
    """For our own clients: the OpenCode plugin and the SDK."""
    texts = {"nudge": orders.nudge, "deny": orders.deny, "stop": orders.stop}
    return {action: text for action, text in texts.items() if text}


_TOOL_HOOKS = {"PreToolUse": BEFORE_A_CALL, "PostToolUse": BETWEEN_CALLS, "PostToolUseFailure": _WORDS_ONLY}

DIALECTS = {
    "claude-code": ReplyDialect(_TOOL_HOOKS | {"PostToolBatch": BETWEEN_CALLS}, _claude_code),
    "codex": ReplyDialect(
        {"PreToolUse": BEFORE_A_CALL, "PostToolUse": _WORDS_ONLY},
        _codex,
        {"stop": "No hook stops Codex, so each of its calls is denied until it ends its turn."},
    ),
    "gemini-cli": ReplyDialect({"BeforeTool": _BARS, "AfterTool": BETWEEN_CALLS}, _gemini_cli),
    "opencode": ReplyDialect({"tool.execute.before": BEFORE_A_CALL, "tool.execute.after": BETWEEN_CALLS}, _plain),
    "qoder": ReplyDialect(_TOOL_HOOKS, _claude_code),
}
SDK = ReplyDialect({"before": _BARS, "between": (*BETWEEN_CALLS, "pause")}, _plain)


def hook_name(payload: Json) -> str:
    return str(payload.get("hook_event_name") or payload.get("hook"))
