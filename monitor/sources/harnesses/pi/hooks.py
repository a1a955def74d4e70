"""What our plugins for Pi and OpenClaw tell and obey. They are in client/plugins/."""

from stallwatch.monitor.sources.common_hooks import CommonHooks
from stallwatch.monitor.sources.harness import Hooks
from stallwatch.monitor.sources.harnesses.pi.messages import result_of
from stallwatch.monitor.sources.replies import BEFORE_A_CALL, BETWEEN_CALLS, ReplyDialect, plain_reply

HOOKS = Hooks(
    CommonHooks(lambda payload: result_of(payload["tool_name"], payload["tool_response"])).translate,
    ReplyDialect({"PreToolUse": BEFORE_A_CALL, "PostToolUse": BETWEEN_CALLS}, plain_reply),
)
