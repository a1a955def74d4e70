"""A call or a path in a few words, for a sentence that people read."""

from stallwatch.monitor.operations import Action
from stallwatch.monitor.text import excerpt

LONGEST = 70  # characters


def summary_of(tool: str, action: Action) -> str:
    """A command speaks for itself. Any other call is named by its tool and its subject."""
    if action.in_shell and action.subject:
        return excerpt(action.subject, LONGEST)
    is_path = "/" in action.subject and action.targets
    subject = short_path(action.subject) if is_path else action.subject
    return excerpt(f"{tool} {subject}", LONGEST)


def short_path(path: str) -> str:
    """The file's name with its folder's."""
    return excerpt("/".join(path.split("/")[-2:]), LONGEST)
