"""Claude Code.

What needs input or output lies outside the engine: client/connect/harnesses/claude_code.py connects it,
and batch/attribution/runners/claude_code.py replays a session.
"""

import re

from stallwatch.monitor.events import Call
from stallwatch.monitor.sources.harness import Harness, Hooks, RunFiles, Telemetry
from stallwatch.monitor.sources.harnesses.claude_code import hooks
from stallwatch.monitor.sources.harnesses.claude_code.log import ClaudeCode, stream_header
from stallwatch.monitor.sources.replies import BETWEEN_CALLS, ReplyDialect

BASH_TIMEOUT = 120  # seconds, unless the call sets its own


def _time_limit(call: Call) -> float | None:
    if call.tool != "Bash":
        return None
    milliseconds = call.args.get("timeout")
    if isinstance(milliseconds, int | float) and milliseconds > 0:
        return milliseconds / 1000
    return BASH_TIMEOUT


HARNESS = Harness(
    name="claude-code",
    formats=(ClaudeCode,),
    # Its printed stream repeats its transcript and those of its sub-agents.
    run_files=RunFiles(("session_id",), stream_header, re.compile(rb'"sessionId": ?"([\w-]{1,256})"')),
    hooks=Hooks(
        translate=hooks.translate,
        replies=ReplyDialect(hooks.MOMENTS | {"PostToolBatch": BETWEEN_CALLS}, hooks.reply),
        nests_subagent_calls=True,  # in older versions, which give no ids
    ),
    telemetry=Telemetry(("com.anthropic.claude_code.", "claude_code."), f"{__name__}.telemetry:translate"),
    usual_steps=33,
    time_limit=_time_limit,
    shell_tool="Bash",
)
