"""What a session was asked to do, in one line."""

import re
from itertools import zip_longest

from stallwatch.monitor.text import excerpt

LONGEST = 160  # characters
_LIST_ITEM = re.compile(r"[-*] |\d{1,2}[.)] ")
_WRAPPER = re.compile(r"^<!--.{0,200}-->$|^\s{0,20}</?[a-z_-]{1,40}>|</[a-z_-]{1,40}>\s{0,20}$", re.MULTILINE)
_COMMAND_PART = re.compile(r"<command-(?:name|args)>([^<]{0,600})")


def is_slash_command(prompt: str) -> bool:
    """The harness may answer such a prompt by itself, as it does `/clear`."""
    return prompt.lstrip().startswith("<command-")


def request_in(prompt: str) -> str | None:
    r"""Harnesses wrap a task in tags, and lead up to it in lines that are the same for every task.

    >>> request_in("<task>\nConsider this issue:\n# Totals are a cent off\nTo reproduce…")
    'Totals are a cent off'
    >>> request_in("<command-name>/review</command-name>\n<command-args>167</command-args>")
    '/review 167'
    """
    if is_slash_command(prompt) and (parts := _COMMAND_PART.findall(prompt)):
        return excerpt(" ".join(parts), LONGEST) or None
    stripped = (line.strip().lstrip("# ") for line in _WRAPPER.sub("\n", prompt).splitlines())
    lines = [line for line in stripped if line]
    for line, following in zip_longest(lines, lines[1:]):
        only_leads_up = line.endswith(":") and following is not None and not _LIST_ITEM.match(following)
        is_only_a_path = line.startswith("/") and " " not in line and following is not None
        if not (only_leads_up or is_only_a_path):
            return excerpt(line, LONGEST) or None
    return excerpt(prompt, LONGEST) or None
