"""Finds where the agent saw a repository that now lies elsewhere. Its commands and outputs hold that path."""

import posixpath
from collections import Counter
from collections.abc import Container, Iterable
from pathlib import PurePosixPath

from stallwatch.batch.attribution.restoring.calls import Call, in_sandbox


def top_in_log(calls: Iterable[Call], cwd: PurePosixPath | None, files: Container[str]) -> PurePosixPath | None:
    """The folder below which most of the paths in the calls are among `files`. None if there is no such path."""
    paths: set[str] = set()
    for call in calls:
        action = call.action(str(cwd or ""))
        paths.update(in_sandbox(path) for path in (*action.targets, *(read.path for read in action.reads)))
    votes: Counter[str] = Counter()
    for parts in (path.split("/") for path in sorted(paths) if posixpath.isabs(path)):
        tops = ("/".join(parts[:length]) for length in range(2, len(parts)) if "/".join(parts[length:]) in files)
        # Only the longest name counts: src/README.md is not the README.md of a repository in src.
        if top := next(tops, None):
            votes[top] += 1
    related = [PurePosixPath(top) for top in votes]
    if cwd:
        related = [top for top in related if top.is_relative_to(cwd) or cwd.is_relative_to(top)]
    return max(related, key=lambda top: (votes[str(top)], top == cwd), default=None)
