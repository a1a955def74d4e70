"""Qwen Code's hooks. It ends a turn only if the request that would bring the results is refused."""

from stallwatch.client.outline import CHECKPOINT
from stallwatch.monitor.sources.common_hooks import CommonHooks
from stallwatch.monitor.sources.harness import Hooks
from stallwatch.monitor.sources.harnesses.gemini_cli.tools import parts_text
from stallwatch.monitor.sources.harnesses.qwen_code.tools import result_of
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.sources.replies import (
    BLOCKING_ONLY,
    STOP_ONLY,
    WORDS_ONLY,
    Orders,
    ReplyDialect,
    hook_name,
    hook_specific_reply,
    prompt_refusal,
)

_MOMENTS = {
    "PreToolUse": BLOCKING_ONLY,
    "PostToolUse": WORDS_ONLY,
    "PostToolUseFailure": WORDS_ONLY,
    CHECKPOINT: STOP_ONLY,
}


def _result(payload: Json) -> Json:
    has_failed = "error" in payload
    text = payload["error"] if has_failed else parts_text(payload["tool_response"].get("llmContent"))
    result = result_of(payload["tool_name"], text, has_failed)
    return result | {"status": "cancelled"} if payload.get("is_interrupt") else result


def _reply(payload: Json, orders: Orders) -> Json:
    if hook_name(payload) in ("UserPromptSubmit", CHECKPOINT):
        return prompt_refusal(orders)
    return hook_specific_reply(payload, orders)


HOOKS = Hooks(CommonHooks(_result).translate, ReplyDialect(_MOMENTS, _reply))
