"""Profiles a repository's latest commits, and holds each one's counts to `git show`.

python -m benchmarks.commits [REPOSITORY] [--commits N]
"""

import argparse
from collections import Counter
from pathlib import Path

from stallwatch.batch.git import git
from stallwatch.batch.profiles.indicators import profile
from stallwatch.batch.profiles.patch import Patch
from stallwatch.batch.profiles.repository import Repository


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, nargs="?", default=Path())
    parser.add_argument("--commits", type=int, default=40)
    arguments = parser.parse_args()
    folder, tally = arguments.repository, Counter()
    listed = git(folder, "rev-list", "--min-parents=1", "--max-parents=1", f"-{arguments.commits}", "HEAD")
    for commit in listed.decode().split():
        repository = Repository(folder, f"{commit}^")
        found = profile(Patch.of(repository.patch_of(commit), repository), repository)
        rows = [row.split(b"\t") for row in git(folder, "show", "--numstat", "--format=", commit).splitlines()]
        counts = len(rows), *(sum(int(row[side]) for row in rows if row[side].isdigit()) for side in (0, 1))
        tally["commits"] += 1
        tally["with git's counts of files and lines"] += counts == (found.files, found.added, found.deleted)
        tally["with all seven indicators"] += not found.reasons
        tally.update(set(found.reasons.values()))
    print(*(f"{count} {what}" for what, count in tally.items()), sep="\n")


if __name__ == "__main__":
    main()
