"""The log formats that stallwatch recognises by their content. The first to recognise a record reads the log."""

from stallwatch.monitor.sources.readers.atif import Atif
from stallwatch.monitor.sources.readers.base import Format
from stallwatch.monitor.sources.readers.claude_code import ClaudeCode
from stallwatch.monitor.sources.readers.codex_exec import CodexExec
from stallwatch.monitor.sources.readers.codex_rollout import CodexRollout
from stallwatch.monitor.sources.readers.gemini_cli import GeminiCli, GeminiCliDocument
from stallwatch.monitor.sources.readers.messages import Messages
from stallwatch.monitor.sources.readers.mini_swe_agent import MiniSweAgent
from stallwatch.monitor.sources.readers.opencode import OpenCode, OpenCodeRun
from stallwatch.monitor.sources.readers.openhands import OpenHands
from stallwatch.monitor.sources.readers.openhands_sdk import OpenHandsSdk
from stallwatch.monitor.sources.readers.qoder import Qoder
from stallwatch.monitor.sources.readers.standard import Standard
from stallwatch.monitor.sources.readers.swe_agent import SweAgent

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
