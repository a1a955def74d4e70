"""Knows the files that hold parts or copies of one run, before they are read.

A harness's `RunFiles` says how its own are known. Besides, an ATIF run may go on in other files.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stallwatch.monitor.sources.bounds import loads
from stallwatch.monitor.sources.registry import HARNESSES
from stallwatch.streams.logs.containers.atif_continuation import first_file
from stallwatch.streams.logs.packing import READ_ERRORS, open_log

START = 4096  # bytes in which a file shows that its header is worth parsing
LONGEST_HEADER = 2**20
_RUN_FILES = {name: harness.run_files for name, harness in HARNESSES.items() if harness.run_files}
_HEADER_MARK = re.compile("|".join(f'"{key}"' for known in _RUN_FILES.values() for key in known.header_keys).encode())


class Part(NamedTuple):
    """A file's place in its run. The parts of a run sort in the order in which they are best read."""

    run: str
    comes_later: bool = False
    written: float = 0


def parts_of(files: Sequence[Path]) -> dict[Path, Part]:
    """For those of these regular files that may belong with another."""
    parts = {file: part for file in files if (part := _by_header(file))}
    parts.update(_logs_of({part.run for part in parts.values()}, among=set(files) - parts.keys()))
    for file in files:
        if first := first_file(file):
            parts[first] = Part(str(first))
            parts[file] = Part(str(first), comes_later=True)
    return parts


def _by_header(file: Path) -> Part | None:
    if not _HEADER_MARK.search(_start(file, START)):
        return None
    lines = _start(file, LONGEST_HEADER).split(b"\n")
    line = next((line for line in lines if b"{" in line), b"")  # text from standard error may stand before it
    with suppress(OSError, ValueError, RecursionError):
        parsed = loads(line.decode("utf-8-sig", "replace"))
        for harness, known in _RUN_FILES.items():
            if header := known.read_header(parsed):
                run = f"{harness} {header.session}"
                return Part(run, comes_later=True, written=file.stat().st_mtime) if header.is_stream else Part(run)
    return None


def _logs_of(runs: set[str], among: set[Path]) -> Iterator[tuple[Path, Part]]:
    """The files without a header that belong to one of these runs."""
    for harness, known in _RUN_FILES.items():
        if known.session_in_log is None or not any(run.startswith(f"{harness} ") for run in runs):
            continue
        for file in among:
            found = known.session_in_log.search(_start(file, LONGEST_HEADER))
            if found and (run := f"{harness} {found[1].decode()}") in runs:
                yield file, Part(run)


def _start(file: Path, size: int) -> bytes:
    """As much as can be read. What is wrong with the file is reported when it is read whole."""
    start = b""
    with suppress(*READ_ERRORS), open_log(file) as log:
        while len(start) < size and (chunk := log.read1(size - len(start))):
            start += chunk
    return start
