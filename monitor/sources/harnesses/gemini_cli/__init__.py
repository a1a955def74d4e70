"""Gemini CLI. What needs input or output lies outside the engine, in client/connect/harnesses/gemini_cli.py."""

from stallwatch.monitor.sources.harness import Harness, Hooks, Telemetry
from stallwatch.monitor.sources.harnesses.gemini_cli import hooks
from stallwatch.monitor.sources.harnesses.gemini_cli.log import GeminiCli, GeminiCliDocument
from stallwatch.monitor.sources.replies import BETWEEN_CALLS, BLOCKING_ONLY, STOP_ONLY, ReplyDialect

HARNESS = Harness(
    name="gemini-cli",
    formats=(GeminiCli, GeminiCliDocument),
    hooks=Hooks(
        translate=hooks.translate,
        replies=ReplyDialect(
            {"BeforeTool": BLOCKING_ONLY, "AfterTool": BETWEEN_CALLS, "AfterAgent": STOP_ONLY}, hooks.reply
        ),
        nests_subagent_calls=True,
    ),
    telemetry=Telemetry(("gemini-cli.", "gemini_cli."), f"{__name__}.telemetry:translate"),
)
