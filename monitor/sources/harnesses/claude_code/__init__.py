"""Claude Code.

What needs input or output lies outside the engine: stallwatch/connect/claude_code.py reads an administrator's
settings, and batch/attribution/runners/claude_code.py replays a session.
"""

import re
import sys
from pathlib import Path

from stallwatch.monitor.events import Call
from stallwatch.monitor.sources.harness import (
    COMMON_HOOKS,
    HOOK_TIMEOUT,
    Harness,
    Hooks,
    Installation,
    Place,
    RunFiles,
    Telemetry,
)
from stallwatch.monitor.sources.harnesses.claude_code import hooks
from stallwatch.monitor.sources.harnesses.claude_code.log import ClaudeCode, stream_header
from stallwatch.monitor.sources.replies import BETWEEN_CALLS, ReplyDialect

BASH_TIMEOUT = 120  # seconds, unless the call sets its own
MANAGED_FOLDER = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
MANAGED_PROFILE = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")
# An edit whose old text is missing fires only PostToolBatch.
_OWN_HOOKS = ("PostToolUseFailure", "PostToolBatch", "Notification", "StopFailure")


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
        installation=Installation(
            aliases=("claude",),
            hooks_file=Place("CLAUDE_CONFIG_DIR", "~/.claude", "settings.json"),
            logs=Place("CLAUDE_CONFIG_DIR", "~/.claude", "projects"),
            timeouts=COMMON_HOOKS | dict.fromkeys(_OWN_HOOKS, HOOK_TIMEOUT),
            project_folder=".claude",
            off_variables=("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"),
        ),
        nests_subagent_calls=True,  # in older versions, which give no ids
    ),
    telemetry=Telemetry(("com.anthropic.claude_code.", "claude_code."), f"{__name__}.telemetry:translate"),
    usual_steps=33,
    time_limit=_time_limit,
    shell_tool="Bash",
)
