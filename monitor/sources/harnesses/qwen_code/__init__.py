"""Qwen Code."""

from stallwatch.monitor.sources.harness import Harness, RunFiles
from stallwatch.monitor.sources.harnesses.qwen_code.hooks import HOOKS
from stallwatch.monitor.sources.harnesses.qwen_code.log import QwenCode, header_of
from stallwatch.monitor.sources.harnesses.qwen_code.stream import QwenCodeStream

HARNESS = Harness(
    name="qwen-code",
    formats=(QwenCode, QwenCodeStream),
    run_files=RunFiles(("parts", "systemPayload", "qwen_code_version"), header_of),
    hooks=HOOKS,
    shell_tool="run_shell_command",
)
