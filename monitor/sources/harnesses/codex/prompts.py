"""Who wrote a prompt to Codex, as its rollouts and its hooks show it."""

_SCHEDULED = "<heartbeat>"


def author_of(text: str, trigger: str | None) -> str | None:
    """`trigger` is that of the turn which the prompt begins. `composer` is the text box of Codex's app.

    >>> [author_of("Go on.", trigger) for trigger in ("user", "exec", "queue", "goal", None)]
    ['person', 'machine', 'machine', None, None]
    """
    if text.startswith(_SCHEDULED) or (trigger or "").startswith(("exec", "queue", "automation")):
        return "machine"
    # A goal's turn has no prompt of its own, so one that comes in it may be anyone's.
    return "person" if trigger in ("user", "composer") else None
