"""Knows the files that hold parts or copies of one run, before they are read.

A Codex thread has its rollout, perhaps a packed or archived copy, and the output of each `exec --json`.
Claude Code's printed stream repeats its transcript and those of its sub-agents. An ATIF run may go on in other files.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stallwatch.monitor.sources.bounds import loads
from stallwatch.streams.logs.containers.atif_continuation import first_file
from stallwatch.streams.logs.packing import READ_ERRORS, open_log

START = 4096  # bytes in which a file shows that its header is worth parsing
LONGEST_HEADER = 2**20
_HEADER_MARK = re.compile(rb'"(?:payload|thread_id|session_id)"')
_TRANSCRIPT_ID = re.compile(rb'"sessionId": ?"([\w-]{1,256})"')


class Part(NamedTuple):
    """A file's place in its run. The parts of a run sort in the order in which they are best read."""

    run: str
    comes_later: bool = False
    written: float = 0


def parts_of(files: Sequence[Path]) -> dict[Path, Part]:
    """For those of these regular files that may belong with another."""
    parts = {file: part for file in files if (part := _by_header(file))}
    if streamed := {part.run for part in parts.values() if part.run.startswith("claude-code ")}:
        for file in set(files) - parts.keys():
            found = _TRANSCRIPT_ID.search(_start(file, LONGEST_HEADER))
            if found and (run := f"claude-code {found[1].decode()}") in streamed:
                parts[file] = Part(run)
    for file in files:
        if first := first_file(file):
            parts[first] = Part(str(first))
            parts[file] = Part(str(first), comes_later=True)
    return parts


def _by_header(file: Path) -> Part | None:
    if not _HEADER_MARK.search(_start(file, START)):
        return None
    lines = _start(file, LONGEST_HEADER).split(b"\n")
    header = next((line for line in lines if b"{" in line), b"")  # text from standard error may stand before it
    try:
        match loads(header.decode("utf-8-sig", "replace")):
            case {"type": "session_meta", "payload": {"id": str(thread)}}:
                return Part(f"codex {thread}")
            case {"type": "thread.started", "thread_id": str(thread)}:
                return Part(f"codex {thread}", comes_later=True, written=file.stat().st_mtime)
            case {"type": "system" | "user" | "assistant", "session_id": str(session)}:
                return Part(f"claude-code {session}", comes_later=True, written=file.stat().st_mtime)
    except (OSError, ValueError, RecursionError):
        pass
    return None


def _start(file: Path, size: int) -> bytes:
    """As much as can be read. What is wrong with the file is reported when it is read whole."""
    start = b""
    with suppress(*READ_ERRORS), open_log(file) as log:
        while len(start) < size and (chunk := log.read1(size - len(start))):
            start += chunk
    return start
