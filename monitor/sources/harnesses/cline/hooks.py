"""What our plugin for Cline, client/plugins/cline.js, tells and obeys."""

from stallwatch.monitor.sources.common_hooks import CommonHooks
from stallwatch.monitor.sources.harness import Hooks
from stallwatch.monitor.sources.harnesses.cline.log import typed_in
from stallwatch.monitor.sources.harnesses.cline.tools import call_of, result_of
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.sources.replies import BETWEEN_CALLS, BLOCKING_ONLY, ReplyDialect, plain_reply

_NOTES = {"pause": "Cline cannot wait. Its calls are refused, and after three it ends its turn."}


def _result(payload: Json) -> Json:
    response = payload["tool_response"]
    return result_of(payload["tool_name"], response.get("output"), bool(response.get("isError")))


HOOKS = Hooks(
    CommonHooks(_result, call_of, typed_in, subagent="{root}__{agent}").translate,
    ReplyDialect({"PreToolUse": BLOCKING_ONLY, "PostToolUse": BETWEEN_CALLS}, plain_reply, _NOTES),
)
