"""Tells Qoder's logs from Claude Code's."""

from typing import ClassVar

from stallwatch.monitor.sources.harnesses.claude_code.log import ClaudeCode, has_qoder_mark
from stallwatch.monitor.sources.readers.base import Json


class Qoder(ClaudeCode):
    """Qoder CLI's transcripts and `stream-json` output: Claude Code's lines, with a few types and fields of its own."""

    name: ClassVar[str] = "Qoder"

    @staticmethod
    def recognises(record: Json) -> bool:
        return ClaudeCode.recognises(record) and has_qoder_mark(record)
