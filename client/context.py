"""What only the agent's own process can tell about a session: its labels, its rule files and its repository."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

LABEL_VARIABLES = ("STALLWATCH_SESSION_CONFIG", "STALLWATCH_SESSION_TASK", "STALLWATCH_SESSION_TAGS")

# What each harness loads at the start: a file in the home folder, and these from the working folder upwards.
# Codex's log holds its own.
_RULE_FILES = {
    "claude-code": (".claude/CLAUDE.md", ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")),
    "gemini-cli": (".gemini/GEMINI.md", ("GEMINI.md",)),
    "copilot-cli": (".copilot/copilot-instructions.md", ("AGENTS.md", ".github/copilot-instructions.md")),
    "qwen-code": (".qwen/QWEN.md", ("QWEN.md", "AGENTS.md")),
    "opencode": (".config/opencode/AGENTS.md", ("AGENTS.md",)),
}


def labels(defaults: Mapping[str, Any] | None = None, environment: Mapping[str, str] = os.environ) -> dict[str, Any]:
    """`config`, `task` and `tags`, less the empty ones. The environment overrides the defaults, tag by tag.

    >>> labels({"task": "t1", "tags": {"team": "a", "ci": "no"}}, {"STALLWATCH_SESSION_TAGS": "ci=yes, os = linux"})
    {'task': 't1', 'tags': {'team': 'a', 'ci': 'yes', 'os': 'linux'}}
    """
    defaults = defaults or {}
    found = {
        name: environment.get(f"STALLWATCH_SESSION_{name.upper()}", "").strip() or defaults.get(name)
        for name in ("config", "task")
    }
    pairs = (pair.partition("=") for pair in environment.get("STALLWATCH_SESSION_TAGS", "").split(","))
    tags = {name.strip(): value.strip() for name, _, value in pairs if name.strip() and value.strip()}
    found["tags"] = {**(defaults.get("tags") or {}), **tags}
    return {name: value for name, value in found.items() if value}


def rule_files(harness: str, cwd: str) -> dict[str, int]:
    """Their sizes, by path. None is opened."""
    if harness not in _RULE_FILES:
        return {}
    personal, names = _RULE_FILES[harness]
    paths, folder, below = [os.path.join(os.path.expanduser("~"), personal)], os.path.abspath(cwd), ""
    while folder != below:
        paths += [os.path.join(folder, name) for name in names]
        # Only Claude Code looks above the repository.
        is_top = harness != "claude-code" and os.path.exists(os.path.join(folder, ".git"))
        folder, below = folder if is_top else os.path.dirname(folder), folder
    return {path: os.path.getsize(path) for path in paths if os.path.isfile(path)}


def git_facts(cwd: str | os.PathLike[str], seconds: float = 0.4) -> dict[str, Any]:
    """`repository`, `base_commit` and `dirty`, as far as git tells them in time.

    Never raises, and takes no lock that another git command could wait for.
    """
    import subprocess

    deadline = time.monotonic() + seconds

    def git(*arguments: str) -> str | None:
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", os.fspath(cwd), *arguments]
        try:
            left = deadline - time.monotonic()
            run = subprocess.run(command, input=b"", capture_output=True, timeout=left, check=True)
        except (OSError, ValueError, subprocess.SubprocessError):
            return None
        return run.stdout.decode(errors="replace").strip()

    if not (top := git("rev-parse", "--show-toplevel")):
        return {}
    facts = {
        "base_commit": git("rev-parse", "--verify", "HEAD"),
        "repository": without_credentials(git("ls-remote", "--get-url") or top),
        "dirty": None if (changes := git("status", "--porcelain")) is None else bool(changes),  # the slow one is last
    }
    return {name: value for name, value in facts.items() if value is not None}


def without_credentials(remote: str) -> str:
    """
    >>> without_credentials("https://me:p@ss@example.org/team/app.git?token=1")
    'https://example.org/team/app.git'
    >>> without_credentials("git@example.org:team/app.git")
    'git@example.org:team/app.git'
    """
    scheme, separator, rest = remote.partition("://")
    return scheme + separator + rest.rpartition("@")[2].partition("?")[0]
