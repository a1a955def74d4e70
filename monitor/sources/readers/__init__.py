"""The log formats that stallwatch recognises by their content. The first to recognise a record reads the log."""

from stallwatch.monitor.sources.harnesses.claude_code.log import ClaudeCode
from stallwatch.monitor.sources.harnesses.codex.exec_log import CodexExec
from stallwatch.monitor.sources.harnesses.codex.rollout import CodexRollout
from stallwatch.monitor.sources.harnesses.gemini_cli.log import GeminiCli, GeminiCliDocument
from stallwatch.monitor.sources.harnesses.mini_swe_agent.log import MiniSweAgent
from stallwatch.monitor.sources.harnesses.opencode.log import OpenCode, OpenCodeRun
from stallwatch.monitor.sources.harnesses.openhands.log import OpenHands
from stallwatch.monitor.sources.harnesses.openhands.sdk_log import OpenHandsSdk
from stallwatch.monitor.sources.harnesses.qoder.log import Qoder
from stallwatch.monitor.sources.harnesses.swe_agent.log import SweAgent
from stallwatch.monitor.sources.readers.atif import Atif
from stallwatch.monitor.sources.readers.base import Format
from stallwatch.monitor.sources.readers.messages import Messages
from stallwatch.monitor.sources.readers.standard import Standard

FORMATS: tuple[type[Format], ...] = (
    Standard,
    Qoder,
    ClaudeCode,
    CodexRollout,
    CodexExec,
    GeminiCli,
    GeminiCliDocument,
    OpenCode,
    OpenCodeRun,
    Atif,
    MiniSweAgent,
    SweAgent,
    OpenHands,
    OpenHandsSdk,
    Messages,
)
