"""OpenCode.

What needs input or output lies outside the engine: streams/logs/containers/opencode_database.py reads its database,
and client/plugins/opencode.js is the plugin that stands in for hooks.
"""

from stallwatch.monitor.sources.harness import Harness, Hooks, Telemetry
from stallwatch.monitor.sources.harnesses.opencode import hooks
from stallwatch.monitor.sources.harnesses.opencode.log import OpenCode, OpenCodeRun
from stallwatch.monitor.sources.replies import BEFORE_A_CALL, BETWEEN_CALLS, ReplyDialect, plain_reply

HARNESS = Harness(
    name="opencode",
    formats=(OpenCode, OpenCodeRun),
    hooks=Hooks(
        translate=hooks.translate,
        replies=ReplyDialect({"tool.execute.before": BEFORE_A_CALL, "tool.execute.after": BETWEEN_CALLS}, plain_reply),
    ),
    telemetry=Telemetry(("opencode.",), f"{__name__}.telemetry:translate"),
)
