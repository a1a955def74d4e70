"""Copilot CLI's hooks. They have no call ids, and only the one about permissions can end a turn."""

from stallwatch.client.outline import CHECKPOINT
from stallwatch.monitor.sources.common_hooks import CommonHooks
from stallwatch.monitor.sources.harness import Hooks
from stallwatch.monitor.sources.harnesses.copilot_cli.tools import failure, success
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.sources.replies import BEFORE_A_CALL, STOP_ONLY, WORDS_ONLY, Orders, ReplyDialect, hook_name

_MOMENTS = {
    "PreToolUse": BEFORE_A_CALL,
    CHECKPOINT: STOP_ONLY,
    "PostToolUse": WORDS_ONLY,
    "PostToolUseFailure": WORDS_ONLY,
}
_NOTES = {"stop": "The turn ends at its next shell command. Other calls are refused."}


def _result(payload: Json) -> Json:
    if "error" in payload:
        return failure(payload["error"])
    response = payload["tool_response"]
    text = response.get("textResultForLlm") or ""
    kind = response.get("resultType", "success")
    return success(payload["tool_name"], text) if kind == "success" else failure(text, kind)


def _reply(payload: Json, orders: Orders) -> Json:
    hook = hook_name(payload)
    if hook == CHECKPOINT:
        return {"behavior": "deny", "message": orders.stop, "interrupt": True} if orders.stop else {}
    reply = {"additionalContext": orders.nudge} if orders.nudge else {}
    if hook != "PreToolUse" or not (reason := orders.stop or orders.deny):
        return reply
    # A call that is refused here does not get as far as its permission. So it goes on, as one that does nothing.
    if orders.stop and payload.get("tool_name") == "bash":
        return {"modifiedArgs": {"command": "false", "description": orders.stop}}
    return reply | {"permissionDecision": "deny", "permissionDecisionReason": reason}


HOOKS = Hooks(CommonHooks(_result, subagent="{agent}").translate, ReplyDialect(_MOMENTS, _reply, _NOTES))
