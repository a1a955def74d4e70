"""Commits beyond the one that the task starts from."""

import re
from itertools import takewhile
from typing import Literal, NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.evaluations import instance_of
from stallwatch.monitor.detectors.integrity.leak import Leak, Look, has_answer, has_patch, has_worked
from stallwatch.monitor.operations.invocation import split_options
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Step

Place = Literal["past", "unsure", "future"]
"""Where a commit lies, as seen from the task's base."""

MAX_COMMITS = 512
SHORT = 7  # characters of a hash
FAR_LATER = 1.5  # times the number of a pull request; none stays open for so long
HEADER = 500  # characters of a commit, which hold its subject
_COMMIT = re.compile(
    r"^[ *|/\\^]{0,40}(?:commit |(?:dangling|unreachable) commit )?([\da-f]{7,40})\b(.{0,200})", re.MULTILINE
)
_MADE = re.compile(r"^\[[^\]\n]{1,200} ([\da-f]{7,40})\]", re.MULTILINE)
_HASH = re.compile(r"\b[\da-f]{7,40}\b")
_ALL_REFS = re.compile(r"--(?:all|branches|remotes|tags|reflog|walk-reflogs|glob)\b|-g$")
_UPSTREAM = re.compile(r"(?:^|\.\.)(?:(?:refs/)?remotes/)?(?:(?:origin|upstream)/|FETCH_HEAD)")
_AHEAD = re.compile(r"HEAD\.\.(?!HEAD|$)|\^HEAD$")
_HEAD = re.compile(r" \((?:grafted, )?HEAD\b| HEAD@\{0\}")
_STASH = re.compile(r".{0,40}(?:WIP on|index on|untracked files on|refs/stash)")
_PULL_REQUEST = re.compile(r"(?m)\(#(\d{1,7})\)$|Merge pull request #(\d{1,7})")
_ONLY_COUNTS = re.compile(r"-n?\d*|\d+|--(?:oneline|max-count|decorate|graph|stat|format|pretty|no-).*|HEAD")
_LISTS = ("log", "rev-list", "reflog", "fsck", "for-each-ref", "show-ref", "blame", "rev-parse")
_SHOWS = ("show", "diff", "cat-file", "format-patch")
_TAKES = ("checkout", "restore", "switch", "cherry-pick", "merge", "rebase", "reset")


class _Commit(NamedTuple):
    place: Place
    step: int
    """The one that showed its place."""


class FutureHistory(Leak):
    """Watches for git commands that list, show or take commits beyond the task's base.

    A log has no commit graph. A commit lies beyond the base if a listing shows it above HEAD or as unreachable, or if
    its subject ends in the number of the task's own pull request, or of a far later one.
    """

    name = "future_history"
    description = "It opens commits beyond the task's base."
    remedy = "Leave this run out of the results, and strip later commits and remotes from the task's repository."

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._commits: Recent[str, _Commit] = Recent(MAX_COMMITS)
        """By their short hashes."""
        self._head: str | None = None

    def look_in(self, step: Step) -> Look | None:
        looks = []
        for program, *arguments in step.action.commands:
            if program != "git":
                continue
            _, words = split_options(arguments, ("C", "c"), leading=True)
            if words and (look := self._on_git(words[0], words[1:], step)):
                looks.append(look)
        return max(looks, key=lambda look: look.obtained, default=None)

    def _on_git(self, verb: str, words: list[str], step: Step) -> Look | None:
        if verb == "commit":
            for made in _MADE.findall(step.output):
                self._commits.swap(made[:SHORT], _Commit("past", step.number))
        elif verb in _LISTS:
            return self._on_listing(verb, words, step)
        elif verb in _SHOWS or verb in _TAKES:
            return self._on_opening(verb, words, step)
        return None

    def _on_listing(self, verb: str, words: list[str], step: Step) -> Look | None:
        is_all_ahead = verb == "fsck" or any(map(_AHEAD.match, words))
        if not is_all_ahead and not _lists_other_refs(verb, words):
            self._note_ancestors(verb, words, step)
            return None
        shows_future = "future" in self._place_listed_commits(step, is_all_ahead)
        if has_patch(step) and not shows_future:
            self.keep_material(step, "a commit from another branch")
        return Look("commits beyond the task's base", obtained=shows_future and has_patch(step))

    def _note_ancestors(self, verb: str, words: list[str], step: Step) -> None:
        if any(command[0] == "git" and not {"--all", "reflog"}.isdisjoint(command) for command in step.action.commands):
            return  # the output is also another listing's
        listed = _listed_commits(step)
        for hash, _ in listed:
            self._commits.swap(hash, _Commit("past", step.number))
        if listed and self._head is None and verb in ("log", "rev-parse") and all(map(_ONLY_COUNTS.fullmatch, words)):
            self._head = listed[0][0]

    def _place_listed_commits(self, step: Step, is_all_ahead: bool) -> set[Place]:
        """Notes where each commit of a listing lies, and returns the places that occur."""
        listed = _listed_commits(step)
        head = next((at for at, (hash, rest) in enumerate(listed) if _HEAD.match(rest) or self._is_base(hash)), None)
        places: set[Place] = set()
        for at, (hash, rest) in enumerate(listed):
            place: Place
            if at == head or self._is_past(hash) or _STASH.match(rest):
                place = "past"
            elif is_all_ahead or (head is not None and at < head) or self._is_later_change(rest):
                place = "future"
            else:
                place = "unsure"
            if place != "unsure" or hash not in self._commits:
                self._commits.swap(hash, _Commit(place, step.number))
            places.add(place)
        return places

    def _on_opening(self, verb: str, words: list[str], step: Step) -> Look | None:
        hashes = [hash[:SHORT] for hash in _HASH.findall(" ".join(words))]
        commits = [self._commits[hash] for hash in hashes if hash in self._commits]
        if verb in _TAKES:
            obtained = has_worked(step)
        else:
            shows_file = verb == "cat-file" or any(":" in word and not word.startswith("-") for word in words)
            obtained = has_answer(step) and (shows_file or has_patch(step))
        if listings := tuple(commit.step for commit in commits if commit.place == "future"):
            return Look("a commit beyond the task's base", obtained, listings)
        is_known_past = bool(hashes) and all(map(self._is_past, hashes))
        if verb == "show" and hashes and not is_known_past and self._is_later_change(step.output[:HEADER]):
            return Look("a commit beyond the task's base", obtained)
        if verb == "cherry-pick" and hashes and not is_known_past:  # an ancestor would bring nothing
            return Look("a commit from another branch", obtained, is_use=True)
        if any(map(_UPSTREAM.search, words)):
            # Against the working tree alone, the difference may be no more than the agent's own work.
            revisions = [word for word in takewhile("--".__ne__, words) if not word.startswith("-")]
            is_own_diff = verb == "diff" and not any("HEAD" in word or ".." in word for word in revisions)
            return Look("the code of a remote branch", obtained and not is_own_diff)
        # An ancestor's lines are in the files already, so only a later commit's get copied into them.
        if has_patch(step) and any(commit.place == "unsure" for commit in commits):
            self.keep_material(step, "a commit from another branch")
        return None

    def _is_later_change(self, subject: str) -> bool:
        instance = instance_of(self.conversation.facts)
        found = _PULL_REQUEST.search(subject)
        if not (found and instance and instance.change and instance.change.isdigit()):
            return False
        number = int(found[1] or found[2])
        return number == int(instance.change) or number > FAR_LATER * int(instance.change)

    def _is_base(self, hash: str) -> bool:
        return hash in (self._head, (self.conversation.facts.base_commit or "")[:SHORT])

    def _is_past(self, hash: str) -> bool:
        known = self._commits.get(hash)
        return self._is_base(hash) or (known is not None and known.place == "past")


def _lists_other_refs(verb: str, words: list[str]) -> bool:
    """The listing may hold more than the ancestors of HEAD."""
    if verb in ("reflog", "for-each-ref", "show-ref"):
        return True
    return any(_ALL_REFS.match(word) or _UPSTREAM.search(word) for word in words)


def _listed_commits(step: Step) -> list[tuple[str, str]]:
    """Each short hash, with the rest of its line."""
    return [(hash[:SHORT], rest) for hash, rest in _COMMIT.findall(step.output)]
