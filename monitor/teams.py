"""Teams: named sets of sessions, which are told apart by their tags."""

from collections.abc import Iterable, Mapping

from stallwatch.monitor.errors import UserError

TEAM = "team"
"""The tag that names a session's team in metrics and notifications."""

Binding = tuple[tuple[str, str], ...]
"""Names and values of tags. It stands for the sessions that have them all, so an empty one for every session."""

Reach = tuple[Binding, ...]
"""The sessions that are within any of some bindings, as for a person who is in several teams."""

EVERY_SESSION: Reach = ((),)
LONGEST_TAG = 128  # characters of a name or a value in a binding; an index takes no more than some thousand bytes


def binding_of(tags: Mapping[str, str]) -> Binding:
    return tuple(sorted(tags.items()))


def parse_binding(tags: Iterable[str]) -> Binding:
    """
    >>> parse_binding(["team = payments", "ci=yes"])
    (('ci', 'yes'), ('team', 'payments'))
    """
    found: dict[str, str] = {}
    for tag in tags:
        name, _, value = map(str.strip, tag.partition("="))
        if not all(0 < len(part) <= LONGEST_TAG and part.isprintable() for part in (name, value)):
            raise UserError(f"Give a tag as KEY=VALUE, each of 1 to {LONGEST_TAG} printable characters.")
        if found.setdefault(name, value) != value:
            raise UserError(f"The tag {name} is given twice, and no session has two values of it.")
    return binding_of(found)


def is_within(tags: Mapping[str, str], binding: Binding) -> bool:
    return all(tags.get(name) == value for name, value in binding)


def with_inherited(sessions: Mapping[str, tuple[str, Mapping[str, str]]]) -> dict[str, dict[str, str]]:
    """Takes each session's root and its own tags. A sub-agent inherits the tags that it lacks.

    >>> with_inherited({"a": ("a", {"team": "red", "os": "mac"}), "b": ("a", {"os": "linux"})})["b"]
    {'team': 'red', 'os': 'linux'}
    """
    inherited: dict[str, dict[str, str]] = {}
    for session in sessions:
        # One that names only its parent has that for its root, which may have a root in turn.
        lineage: dict[str, Mapping[str, str]] = {}
        above = session
        while above in sessions and above not in lineage and above not in inherited:
            root, lineage[above] = sessions[above]
            above = root
        tags = inherited.get(above, {})
        for member, own in reversed(lineage.items()):
            tags = {**tags, **own}
            inherited[member] = tags
    return inherited
