"""What fixed a recurring error, and the line for the agent's rules that would have spared it.

An agent obeys its rule file, and anyone can write into a tool's output. So a suggested line has only our own words and
the agent's own commands and paths, and those only if they are plain and were used in several sessions.
"""

import re
from collections import Counter
from typing import NamedTuple

from stallwatch.batch.brief.causes import Group
from stallwatch.batch.brief.themes import FEWEST_SESSIONS
from stallwatch.batch.recap.fixes import Fix
from stallwatch.monitor.text import counted

LEAST_SHARE = 1 / 3  # the share of a cause's sessions that a fix needs if it was seen once, or is just any edit
CLEAR = 0.5  # the share of the fixed sessions that must agree on a fix for it to be suggested

_FIXED_BY = {
    "install": "running `{used}`",
    "preparation": "running `{used}` first",
    "command": "using `{used}` in place of `{failed}`",
    "tool": "using `{used}` in place of `{failed}`",
    "detour": "using `{used}` in place of `{failed}`",
    "path": "using `{used}` in place of `{failed}`",
    "arguments": "calling `{failed}` with `{used}`",
    "unquote": "searching again without the quote",
    "read": "reading the file, and trying again",
    "edit": "editing the code",
}
_SUGGESTIONS = {
    "install": "Run `{used}` before you run code or tests.",
    "preparation": "Run `{used}` before `{failed}`.",
    "command": "Use `{used}`, not `{failed}`.",
    "tool": "Use `{used}`, not the tool `{failed}`.",
    "path": "There is no `{failed}`; use `{used}`.",
    "unquote": "If a search finds nothing, check that its pattern does not end in a stray quote.",
    "read": "Read a file just before you edit it.",
}
_PLAIN = re.compile(r"[\w ./:=@+,~-]{0,120}")
_DESTROYS = re.compile(r"\b(?:rm|reset|clean|checkout|restore|stash|push|kill|delete|drop|destroy|prune|sudo)\b|://")


class Remedy(NamedTuple):
    """How a cause was dealt with. Both are None if no way stands out."""

    fixed_by: str | None = None
    suggestion: str | None = None


def remedy_of(group: Group) -> Remedy:
    fixes = [(one.failure.fix, one.family) for one in group.occurrences if one.failure.fix]
    if not fixes:
        return Remedy()
    ways = Counter(way for way, _ in dict.fromkeys((fix._replace(added=()), family) for fix, family in fixes))
    [(fix, sessions)] = ways.most_common(1)
    fixed_sessions = len({family for _, family in fixes})
    words = _FIXED_BY[fix.how].format(used=fix.used, failed=fix.failed)
    is_vague = fix.how == "edit"
    if fix.how == "edit":
        pairs = dict.fromkeys((name, family) for one, family in fixes for name in one.added)
        adding = Counter(name for name, _ in pairs)
        usual = [name for name, times in adding.most_common() if times >= max(FEWEST_SESSIONS, CLEAR * sessions)]
        # One edit often mends several errors, so a name that this one mentions goes first.
        mentioned = [name for name in usual if re.split("[.:]", name)[-1] in group.what]
        if usual:
            name = (mentioned or usual)[0]
            words = f"an edit that adds `{name}`"
            sessions = adding[name]
            is_vague = False
    if (is_vague or sessions < FEWEST_SESSIONS) and sessions < LEAST_SHARE * group.sessions:
        return Remedy()
    # A wrong path is its own cause within the group, so the other paths need not agree with it.
    is_clear = sessions >= FEWEST_SESSIONS and (fix.how == "path" or sessions >= CLEAR * fixed_sessions)
    return Remedy(f"{words}, in {counted(sessions, 'session')}", _suggestion(fix) if is_clear else None)


def _suggestion(fix: Fix) -> str | None:
    is_plain = _PLAIN.fullmatch(fix.used) and _PLAIN.fullmatch(fix.failed)
    if fix.how not in _SUGGESTIONS or not is_plain or (fix.how != "path" and _DESTROYS.search(fix.used)):
        return None
    return _SUGGESTIONS[fix.how].format(used=fix.used, failed=fix.failed)
