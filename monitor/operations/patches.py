"""The writes of a patch: a unified diff, Codex's `*** Begin Patch`, or blocks of SEARCH and REPLACE."""

import re
from itertools import groupby

from stallwatch.monitor.operations.action import Write

_FILE = re.compile(
    r"""^(?:\*\*\*\ (?P<verb>Add|Update|Delete)\ File:\ (?P<path>.*)(?:\n\*\*\*\ Move\ to:\ (?P<moved>.*))?
          | ---\ (?P<before>[^\t\n]*+).*\n\+\+\+\ (?P<after>[^\t\n]*+).*)""",
    re.MULTILINE | re.VERBOSE,
)
_BLOCK_MARK = re.compile(r"^(?:[-<]{3,40} (SEARCH)>?|={3,40}|[+>]{3,40} (REPLACE)>?)$\n?", re.MULTILINE)


def patch_writes(patch: str) -> list[Write]:
    r"""A write for each run of changed lines. Context is left out, so that a change and its reversal mirror each other.

    >>> patch_writes("--- a/app.py\n+++ b/app.py\n@@ -1,2 +1,2 @@\n x = 1\n-y = 2\n+y = 3\n")
    [Write(path='app.py', kind='replace', old='y = 2', new='y = 3')]
    """
    patch = patch.replace("\r\n", "\n")
    headers = list(_FILE.finditer(patch))
    codex_headers = [header for header in headers if header["verb"]]
    if codex_headers:  # then any others are lines of a diff that this patch edits
        headers = codex_headers
    ends = [header.start() for header in headers[1:]] + [len(patch)]
    writes = []
    for header, end in zip(headers, ends, strict=False):
        writes += _writes_of_file(header, patch[header.end() : end].split("\n"))
    return writes


def block_writes(path: str, diff: str) -> list[Write]:
    r"""A write for each block. One that searches for nothing gives the whole file.

    >>> block_writes("a.py", "------- SEARCH\ny = 2\n=======\ny = 3\n+++++++ REPLACE")
    [Write(path='a.py', kind='replace', old='y = 2\n', new='y = 3\n')]
    """
    writes = []
    start = None
    middle = None
    for mark in _BLOCK_MARK.finditer(diff):
        if mark[1]:
            start = mark
            middle = None
        elif not mark[2]:
            middle = middle or mark
        elif start and middle:
            old = diff[start.end() : middle.start()]
            writes.append(Write(path, "replace" if old else "create", old, diff[middle.end() : mark.start()]))
            start = None
    return writes


def undone(write: Write) -> Write:
    """What applying the write in reverse does."""
    if write.kind == "replace":
        return Write(write.path, "replace", write.new, write.old)
    return Write(write.path, "delete" if write.kind == "create" else "restore")


def _writes_of_file(header: re.Match[str], lines: list[str]) -> list[Write]:
    is_deleted = header["verb"] == "Delete" or header["after"] == "/dev/null"
    path_in_diff = header["before"] if is_deleted else header["after"]
    path = (header["path"] or re.sub("^[ab]/", "", path_in_diff or "")).strip()
    if is_deleted:
        return [Write(path, "delete")]
    if header["verb"] == "Add" or header["before"] == "/dev/null":
        return [Write(path, "create", new=_side(lines, "+") + "\n")]
    writes = []
    for is_changed, group in groupby(lines, lambda line: line.startswith(("+", "-", "\\"))):
        if is_changed:
            run = list(group)
            writes.append(Write(path, "replace", _side(run, "-"), _side(run, "+")))
    if header["moved"]:
        writes.append(Write(path, "delete"))
        writes.append(Write(header["moved"].strip(), "change", new=path))
    return writes


def _side(lines: list[str], sign: str) -> str:
    return "\n".join(line[1:] for line in lines if line.startswith(sign))
