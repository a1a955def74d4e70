"""The harnesses that take hooks. Each also has a folder in monitor/sources/harnesses/, which reads what it says."""

from stallwatch.client.connect.harnesses.claude_code import ClaudeCode
from stallwatch.client.connect.harnesses.cline import Cline
from stallwatch.client.connect.harnesses.codex import Codex
from stallwatch.client.connect.harnesses.copilot_cli import CopilotCli
from stallwatch.client.connect.harnesses.cursor import Cursor
from stallwatch.client.connect.harnesses.gemini_cli import GeminiCli
from stallwatch.client.connect.harnesses.openclaw import OpenClaw
from stallwatch.client.connect.harnesses.opencode import OpenCode
from stallwatch.client.connect.harnesses.pi import Pi
from stallwatch.client.connect.harnesses.qoder import Qoder
from stallwatch.client.connect.harnesses.qwen_code import QwenCode
from stallwatch.client.connect.installation import Installation
from stallwatch.client.errors import UserError

HARNESSES: tuple[Installation, ...] = (
    ClaudeCode(),
    Codex(),
    GeminiCli(),
    OpenCode(),
    Qoder(),
    CopilotCli(),
    Pi(),
    OpenClaw(),
    QwenCode(),
    Cline(),
    Cursor(),
)


def named(name: str) -> Installation:
    for harness in HARNESSES:
        if name.lower().replace("_", "-") in (harness.name, *harness.aliases):
            return harness
    names = ", ".join(harness.name for harness in HARNESSES)
    raise UserError(f"There are no hooks for `{name}`; choose one of {names}, or use the SDK.")
