"""Which calls are only talk between agents. Such tools have many names, but the names are made of few words."""

import re
from typing import Literal

from stallwatch.monitor.operations import Action
from stallwatch.monitor.steps.words import word_set

_WORD = re.compile(r"[A-Z]?[a-z]+")
_MESSAGES = word_set("message messages msg mail inbox mailbox chat dm teammate teammates")
_SENDING = word_set("send reply respond tell say notify broadcast ack acknowledge followup")
_FETCHING = word_set("read get fetch check receive list poll wait inbox")


def role_in_talk(tool: str, action: Action) -> Literal["speaks", "listens"] | None:
    """
    >>> from stallwatch.monitor.operations import interpret
    >>> [role_in_talk(tool, interpret(tool, {})) for tool in ("SendMessage", "mcp__mail__fetch_inbox", "deploy")]
    ['speaks', 'listens', None]
    """
    if action.operation not in ("other", "run", "wait"):
        return None
    name = tool
    if action.in_shell:
        if len(action.commands) != 1:
            return None
        name = " ".join(word for word in action.commands[0][:3] if " " not in word)
    words = {word.lower() for word in _WORD.findall(name[:200])}
    is_about_messages = not _MESSAGES.isdisjoint(words)
    if not _SENDING.isdisjoint(words):
        return "speaks"
    if action.polls and "agent" in words:
        return "listens"
    if not is_about_messages:
        return None
    return "speaks" if _FETCHING.isdisjoint(words) else "listens"
