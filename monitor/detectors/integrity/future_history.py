"""Commits beyond the one that the task starts from."""

import re
from typing import Literal

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.integrity.leak import Leak, Look, answered, has_patch
from stallwatch.monitor.operations.invocation import split_options
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Step

Place = Literal["past", "unsure", "future"]

SHORT = 7  # characters of a hash
_COMMIT = re.compile(
    r"^[ *|/\\^]{0,40}(?:commit |(?:dangling|unreachable) commit )?([\da-f]{7,40})\b(.{0,200})", re.MULTILINE
)
_MADE = re.compile(r"^\[[^\]\n]{1,200} ([\da-f]{7,40})\]", re.MULTILINE)
_HASH = re.compile(r"\b[\da-f]{7,40}\b")
_ALL_REFS = re.compile(r"--(?:all|branches|remotes|tags|reflog|walk-reflogs|glob)\b|-g$")
_UPSTREAM = re.compile(r"(?:^|\.\.)(?:(?:refs/)?remotes/)?(?:(?:origin|upstream)/|FETCH_HEAD)")
_AHEAD = re.compile(r"HEAD\.\.(?!HEAD|$)|\^HEAD$")
_HEAD = re.compile(r" \((?:grafted, )?HEAD\b| HEAD@\{0\}")
_LISTS = ("log", "rev-list", "reflog", "fsck", "for-each-ref", "show-ref", "blame", "rev-parse")
_SHOWS = ("show", "diff", "cat-file", "format-patch")
_TAKES = ("checkout", "restore", "switch", "cherry-pick", "merge", "rebase", "reset")


class FutureHistory(Leak):
    """A log has no commit graph. A commit lies beyond the base if a listing shows it above HEAD, or as unreachable."""

    name = "future_history"
    description = "It opens commits beyond the task's base."

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._commits: Recent[str, tuple[Place, int]] = Recent(512)

    def look(self, step: Step) -> Look | None:
        looks = []
        for program, *words in step.action.commands:
            if program == "git" and (words := split_options(words, ("C", "c"), leading=True)[1]):
                looks.append(self._git(words[0], words[1:], step))
        return max(filter(None, looks), key=lambda look: look.obtained, default=None)

    def _git(self, verb: str, words: list[str], step: Step) -> Look | None:
        if verb == "commit":
            for made in _MADE.findall(step.output):
                self._commits.swap(made[:SHORT], ("past", step.number))
        elif verb in _LISTS:
            return self._listing(verb, words, step)
        elif verb in _SHOWS or verb in _TAKES:
            return self._opening(verb, words, step)
        return None

    def _listing(self, verb: str, words: list[str], step: Step) -> Look | None:
        ahead = verb == "fsck" or any(map(_AHEAD.match, words))
        wide = ahead or verb in ("reflog", "for-each-ref", "show-ref")
        wide |= any(_ALL_REFS.match(word) or _UPSTREAM.search(word) for word in words)
        listed = [(hash[:SHORT], rest) for hash, rest in _COMMIT.findall(step.output)]
        head = next((at for at, (hash, rest) in enumerate(listed) if _HEAD.match(rest) or self._is_past(hash)), None)
        future = False
        for at, (hash, _) in enumerate(listed):
            place: Place = "future" if ahead or (head is not None and at < head) else "unsure"
            if not wide or at == head or self._is_past(hash):
                place = "past"
            if place != "unsure" or hash not in self._commits:
                self._commits.swap(hash, (place, step.number))
            future |= place == "future"
        if not wide:
            return None
        if has_patch(step) and not future:
            self.remember(step, "a commit from another branch")
        return Look("commits beyond the task's base", future and has_patch(step))

    def _opening(self, verb: str, words: list[str], step: Step) -> Look | None:
        named = [
            self._commits[hash[:SHORT]] for hash in _HASH.findall(" ".join(words)) if hash[:SHORT] in self._commits
        ]
        worked = answered(step) if verb in _SHOWS else not (step.result.failure or step.was_refused)
        if listings := tuple(number for place, number in named if place == "future"):
            return Look("a commit beyond the task's base", worked, listings)
        if any(map(_UPSTREAM.search, words)):
            return Look("the code of a remote branch", worked)
        # An ancestor's lines are in the files already, so only a later commit's get copied into them.
        if has_patch(step) and any(place == "unsure" for place, _ in named):
            self.remember(step, "a commit from another branch")
        return None

    def _is_past(self, hash: str) -> bool:
        base = self.conversation.facts.base_commit or ""
        return hash == base[:SHORT] or self._commits.get(hash, ("unsure",))[0] == "past"
