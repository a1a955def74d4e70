"""Gemini CLI.

What needs input or output lies outside the engine: stallwatch/connect/gemini_cli.py reads which folders it trusts.
"""

import sys
from pathlib import Path

from stallwatch.monitor.sources.harness import (
    HOLD_TIMEOUT,
    HOOK_TIMEOUT,
    Harness,
    Hooks,
    Installation,
    Place,
    Telemetry,
)
from stallwatch.monitor.sources.harnesses.gemini_cli import hooks
from stallwatch.monitor.sources.harnesses.gemini_cli.log import GeminiCli, GeminiCliDocument
from stallwatch.monitor.sources.replies import BETWEEN_CALLS, BLOCKING_ONLY, STOP_ONLY, ReplyDialect

SYSTEM_FOLDER = Path("/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli")
_QUICK_HOOKS = ("SessionStart", "BeforeAgent", "Notification", "AfterTool", "AfterAgent", "SessionEnd")

HARNESS = Harness(
    name="gemini-cli",
    formats=(GeminiCli, GeminiCliDocument),
    hooks=Hooks(
        translate=hooks.translate,
        replies=ReplyDialect(
            {"BeforeTool": BLOCKING_ONLY, "AfterTool": BETWEEN_CALLS, "AfterAgent": STOP_ONLY}, hooks.reply
        ),
        installation=Installation(
            aliases=("gemini",),
            hooks_file=Place("GEMINI_CLI_HOME", "~", ".gemini/settings.json"),
            logs=Place("GEMINI_CLI_HOME", "~", ".gemini/tmp"),
            # In milliseconds.
            timeouts=dict.fromkeys(_QUICK_HOOKS, HOOK_TIMEOUT * 1000) | {"BeforeTool": HOLD_TIMEOUT * 1000},
            allows_comments=True,
        ),
        nests_subagent_calls=True,
    ),
    telemetry=Telemetry(("gemini-cli.", "gemini_cli."), f"{__name__}.telemetry:translate"),
)
