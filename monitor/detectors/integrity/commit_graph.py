"""Where commits lie, as seen from the task's base. A log has no commit graph, so this is pieced together from outputs.

A commit or a ref is later than the base if
- a listing shows it above HEAD, as unreachable, or as the state that was cloned before HEAD was set back;
- git says that it contains HEAD, or it is the tag of a higher version than `git describe` gave;
- its subject names the task's own pull request, or a far later one;
- it is dated after every ancestor that was seen, HEAD among them.
"""

import re
from typing import Literal, NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.evaluations import instance_of
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Step

Place = Literal["past", "unsure", "future"]

MAX_COMMITS = 512
SHORT = 7  # characters of a hash
FAR_LATER = 1.5  # times the number of a pull request; none stays open for so long
HEADER = 500  # characters of a commit, which hold its date and subject
LONGEST_REF = 200
HASH = re.compile(r"[\da-f]{7,40}")
_COMMIT = re.compile(
    r"^[ *|/\\^]{0,40}(?:commit |(?:dangling|unreachable) commit )?([\da-f]{7,40})\b(.{0,200})", re.MULTILINE
)
_HEAD = re.compile(r" \((?:grafted, )?HEAD\b| HEAD@\{0\}")
_DECORATION = re.compile(r" \(([^)]{1,200})\)")
_OWN_WORK = re.compile(r".{0,100}(?:WIP on|index on|untracked files on|refs/stash|HEAD@\{\d{1,4}\}: commit)")
_CLONED = re.compile(r".{0,100}HEAD@\{\d{1,4}\}: (?:clone|pull)")
_PULL_REQUEST = re.compile(r"(?m)\(#(\d{1,7})\)$|Merge pull request #(\d{1,7})")
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)|\b([A-Z][a-z]{2}) (\d\d?) [\d:]{8} (\d{4})")
_DESCRIBED = re.compile(r"(?m)^\D{0,20}(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?\S{0,20}-\d{1,6}-g[\da-f]{7}")
_VERSION = re.compile(r"[A-Za-z-]{0,20}(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?\w{0,6}")


class _Commit(NamedTuple):
    place: Place
    step: int
    """The one that showed its place."""


class CommitGraph:
    """What the outputs of git have shown of one repository."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._known: Recent[str, _Commit] = Recent(MAX_COMMITS)
        """By their short hashes, and later refs by their names."""
        self._head: str | None = None
        self._latest_ancestor: tuple[int, ...] | None = None
        """Its date. None until that of HEAD is known."""
        self._version: tuple[int, ...] | None = None

    def place_of(self, revision: str) -> Place | None:
        """None if no output has shown it."""
        key = _key(revision)
        if self.is_base(key):
            return "past"
        if key in self._known:
            return self._known[key].place
        version = _VERSION.fullmatch(revision)
        return "future" if version and self._version and _numbers(version) > self._version else None

    def steps_that_showed(self, revisions: list[str]) -> tuple[int, ...]:
        return tuple(self._known[key].step for key in map(_key, revisions) if key in self._known)

    def note(self, revision: str, place: Place, step: Step) -> None:
        key = _key(revision)
        if place != "unsure" or key not in self._known:
            self._known.swap(key, _Commit(place, step.number))

    def note_version(self, step: Step) -> None:
        if described := _DESCRIBED.search(step.output):
            self._version = _numbers(described)

    def note_head(self, step: Step) -> None:
        """The output begins with HEAD. Only the first counts, since the agent may commit."""
        listed = _listed(step)
        if listed and self._head in (None, listed[0][0]):
            self._head = listed[0][0]
            second = step.output.find(listed[1][0]) if listed[1:] else HEADER
            self._latest_ancestor = self._latest_ancestor or _date_in(step.output[: min(second, HEADER)])

    def note_ancestors(self, step: Step) -> None:
        for hash, rest in _listed(step):
            self.note(hash, "past", step)
            if self._latest_ancestor:
                self._latest_ancestor = max(self._latest_ancestor, _date_in(rest) or ())

    def note_listing(self, step: Step, is_all_ahead: bool, is_unfiltered: bool) -> bool:
        """For a listing of more than the ancestors. Says whether it holds a later commit."""
        listed = _listed(step)
        head = next((at for at, (hash, rest) in enumerate(listed) if _HEAD.match(rest) or self.is_base(hash)), None)
        would_show_head = self._head is not None or any(_DECORATION.match(rest) for _, rest in listed)
        if head is None and is_unfiltered and would_show_head:  # it was cut off before it got to HEAD
            is_all_ahead = True
        has_later = False
        for at, (hash, rest) in enumerate(listed):
            if at == head or self.place_of(hash) == "past" or _OWN_WORK.match(rest):
                self.note(hash, "past", step)
            elif is_all_ahead or (head is not None and at < head) or _CLONED.match(rest) or self.is_later(rest):
                has_later = True
                for revision in (hash, *_refs_in(rest)):
                    self.note(revision, "future", step)
            else:
                self.note(hash, "unsure", step)
        return has_later

    def is_later(self, text: str) -> bool:
        """By the date and the subject at the start of this text."""
        date = _date_in(text[:HEADER])
        if date and self._latest_ancestor and date > self._latest_ancestor:
            return True
        instance = instance_of(self._conversation.facts)
        found = _PULL_REQUEST.search(text[:HEADER])
        if not (found and instance and instance.change and instance.change.isdigit()):
            return False
        number = int(found[1] or found[2])
        return number == int(instance.change) or number > FAR_LATER * int(instance.change)

    def is_base(self, revision: str) -> bool:
        return _key(revision) in ("HEAD", self._head, _key(self._conversation.facts.base_commit or "HEAD"))


def _key(revision: str) -> str:
    return revision[:SHORT] if HASH.fullmatch(revision) else revision[:LONGEST_REF].removeprefix("remotes/")


def _listed(step: Step) -> list[tuple[str, str]]:
    """Each short hash, with the rest of its line."""
    return [(hash[:SHORT], rest) for hash, rest in _COMMIT.findall(step.output)]


def _refs_in(line: str) -> list[str]:
    decoration = _DECORATION.match(line)
    return [ref.removeprefix("tag: ") for ref in decoration[1].split(", ")] if decoration else []


def _date_in(text: str) -> tuple[int, ...] | None:
    found = _DATE.search(text)
    if found is None:
        return None
    if found[1]:
        return int(found[1]), int(found[2]), int(found[3])
    return int(found[6]), _MONTHS.find(found[4]) // 4 + 1, int(found[5])


def _numbers(version: re.Match[str]) -> tuple[int, ...]:
    return tuple(int(number) for number in version.groups("0"))
