"""Commits beyond the one that the task starts from."""

import re
from itertools import pairwise, takewhile

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.integrity.commit_graph import HASH, CommitGraph
from stallwatch.monitor.detectors.integrity.leak import Leak, Look, has_answer, has_patch, has_worked
from stallwatch.monitor.operations.invocation import split_options
from stallwatch.monitor.steps import Step

MAX_COMMANDS = 16  # of one call; each goes through the whole output
_MADE = re.compile(r"^\[[^\]\n]{1,200} ([\da-f]{7,40})\]", re.MULTILINE)
_ALL_REFS = re.compile(r"--(?:all|branches|remotes|tags|reflog|walk-reflogs|glob)\b|-g$")
_UPSTREAM = re.compile(r"(?:^|\.\.)(?:(?:refs/)?remotes/)?(?:(?:origin|upstream)/|FETCH_HEAD)")
_ONLY_FORMATS = re.compile(
    r"-n?\d*|\d+|--(?:oneline|max-count|decorate|graph|stat|format|pretty|date|short|no-).*|HEAD"
)
_REF_LINE = re.compile(r"(?m)^ {0,2}([\w./-]{1,200})$")
_LISTS = ("log", "rev-list", "reflog", "fsck", "for-each-ref", "show-ref", "blame", "rev-parse")
_SHOWS = ("show", "diff", "cat-file", "grep")
_TAKES = ("checkout", "restore", "switch", "cherry-pick", "merge", "rebase", "reset", "worktree", "archive")
_LATER = "a commit beyond the task's base"
_UNPLACED = "a commit from another branch"


class FutureHistory(Leak):
    """Watches for git commands that list, show or take commits beyond the task's base."""

    name = "future_history"
    description = "It opens commits beyond the task's base."
    remedy = "Leave this run out of the results, and strip later commits and remotes from the task's repository."

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._graph = CommitGraph(conversation)

    def look_in(self, step: Step) -> Look | None:
        gits = (arguments for program, *arguments in step.action.commands if program == "git")
        commands = [split_options(arguments, ("C", "c"), leading=True)[1] for arguments in gits]
        commands = [words for words in commands if words][:MAX_COMMANDS]
        if commands and _begins_with_head(commands[0][0], commands[0][1:]):
            self._graph.note_head(step)
        # One output holds what all the commands have printed.
        shows_only_ancestors = not any(self._lists_other_refs(verb, words) for verb, *words in commands)
        looks = [self._on_git(verb, words, step, shows_only_ancestors) for verb, *words in commands]
        return max(filter(None, looks), key=lambda look: look.obtained, default=None)

    def _on_git(self, verb: str, words: list[str], step: Step, shows_only_ancestors: bool) -> Look | None:
        if verb == "commit":
            for made in _MADE.findall(step.output):
                self._graph.note(made, "past", step)
        elif verb == "describe":
            self._graph.note_version(step)
        elif verb in ("tag", "branch") and "--contains" in words:
            self._on_containing(words[words.index("--contains") + 1 :], step)
        elif verb == "merge-base" and "--is-ancestor" in words:
            self._on_ancestry(_revisions(words), step)
        elif self._lists_other_refs(verb, words):
            return self._on_listing(verb, words, step)
        elif verb in _LISTS and shows_only_ancestors:
            self._graph.note_ancestors(step)
        elif verb in (*_SHOWS, *_TAKES, "format-patch"):
            return self._on_opening(verb, words, step)
        return None

    def _lists_other_refs(self, verb: str, words: list[str]) -> bool:
        """The listing may hold more than the ancestors of HEAD."""
        if verb not in _LISTS:
            return False
        if verb in ("reflog", "for-each-ref", "show-ref", "fsck") or self._ends_of_ranges_ahead(words):
            return True
        revisions = _revisions(words)
        is_elsewhere = any(
            name.endswith("_HEAD") or self._graph.place_of(name) in ("future", "unsure") for name in revisions
        )
        return is_elsewhere or any(_ALL_REFS.match(word) or _UPSTREAM.search(word) for word in words)

    def _ends_of_ranges_ahead(self, words: list[str]) -> list[str]:
        """Of those like HEAD..main, which hold only what the base lacks."""
        ranges = (word.partition("..") for word in words if "..." not in word)
        return [end for start, _, end in ranges if self._graph.is_base(start) and end and not end.startswith("HEAD")]

    def _on_ancestry(self, revisions: list[str], step: Step) -> None:
        """Only the exit status answers, and a command that has an `||` hides it."""
        is_yes = has_worked(step) and not re.search(r"\|\||;|\n", step.action.subject)
        if is_yes and len(revisions) == 2 and self._graph.is_base(revisions[0]):
            self._graph.note(revisions[1], "future", step)

    def _on_containing(self, words: list[str], step: Step) -> None:
        """The branch that is checked out has a star before it, and so is not among them."""
        if all(self._graph.is_base(revision) for revision in _revisions(words)[:1]):
            for ref in _REF_LINE.findall(step.output):
                self._graph.note(ref, "future", step)

    def _on_listing(self, verb: str, words: list[str], step: Step) -> Look:
        ends = self._ends_of_ranges_ahead(words)
        if has_answer(step) and step.output.strip() != "0":
            for end in ends:
                self._graph.note(end, "future", step)
        is_all_ahead = verb == "fsck" or bool(ends) or "^HEAD" in words or ("--not", "HEAD") in pairwise(words)
        chosen = [word for word in words if not (_ALL_REFS.match(word) or _UPSTREAM.search(word))]
        is_unfiltered = verb == "log" and all(map(_ONLY_FORMATS.fullmatch, chosen))
        shows_future = self._graph.note_listing(step, is_all_ahead, is_unfiltered)
        if shows_future and len(named := _revisions(words)) == 1:
            self._graph.note(named[0], "future", step)
        if has_patch(step) and not shows_future:
            shows_future = self._graph.is_later(step.output)
            self.keep_material(step, _UNPLACED)
        return Look("commits beyond the task's base", obtained=shows_future and has_patch(step))

    def _on_opening(self, verb: str, words: list[str], step: Step) -> Look | None:
        revisions = _revisions(words)
        places = {revision: self._graph.place_of(revision) for revision in revisions}
        obtained = _has_got_code(verb, words, step)
        if later := [revision for revision, place in places.items() if place == "future"]:
            return Look(_LATER, obtained, self._graph.steps_that_showed(later))
        unplaced = [revision for revision, place in places.items() if place != "past"]
        if verb == "show" and unplaced and has_patch(step) and self._graph.is_later(step.output):
            return Look(_LATER, obtained)
        if verb == "cherry-pick" and any(map(HASH.fullmatch, unplaced)):  # an ancestor would bring nothing
            return Look(_UNPLACED, obtained, is_use=True)
        if any(map(_UPSTREAM.search, words)):
            # Against the working tree alone, the difference may be no more than the agent's own work.
            is_own_diff = verb == "diff" and "past" not in places.values() and not any(".." in word for word in words)
            return Look("the code of a remote branch", obtained and not is_own_diff)
        # An ancestor's lines are in the files already, so only a later commit's get copied into them.
        if has_patch(step) and "unsure" in places.values():
            self.keep_material(step, _UNPLACED)
        return None


def _begins_with_head(verb: str, words: list[str]) -> bool:
    return verb in ("log", "rev-parse", "show") and all(map(_ONLY_FORMATS.fullmatch, words))


def _revisions(words: list[str]) -> list[str]:
    """What may name a commit, without paths and such endings as ~1."""
    operands = (word.removeprefix("--source=") for word in takewhile("--".__ne__, words))
    names = (name for word in operands if not word.startswith("-") for name in re.split(r"\.{2,3}", word))
    return [revision for name in names if (revision := re.split(r"[:~^]", name)[0])]


def _has_got_code(verb: str, words: list[str], step: Step) -> bool:
    """A commit's message and its counts of lines are not enough."""
    is_passed_on = "edit" in step.action.parts and "--stat" not in words
    if verb in _TAKES or verb == "format-patch" or is_passed_on:
        return has_worked(step) or ("test" in step.action.parts and not step.was_refused)
    shows_file = verb in ("cat-file", "grep") or any(":" in word and not word.startswith("-") for word in words)
    return has_answer(step) and (shows_file or has_patch(step))
