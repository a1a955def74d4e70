"""A result that is never used, and changes no decision."""

import posixpath
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.defects.result_words import ResultWords
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.results import LOOKS

MAX_EDITED_FILES = 64
_MADE_FOR_AN_ANSWER = (*LOOKS, "fetch", "vcs", "run", "test", "other", "noop")
_SURVEYS = ("list", "vcs")
_HISTORY_VERBS = frozenset(["log", "blame", "annotate", "shortlog", "reflog"])


@dataclass(frozen=True)
class DeadStepParameters:
    """How long a result may lie unused, and over which steps the share is taken."""

    used_within: int = 10
    """Steps within which something must draw on a result."""
    window: int = 30
    """The most steps over which the share is taken."""
    shortest_window: int = 10
    """The fewest, so that one dead step among a session's first is no large share."""
    look_around: int = 5
    """The first steps of a turn, in which a survey of the project is exempt."""
    longest_look_around: int = 15
    """The same, while the agent has done nothing but survey."""


@dataclass(slots=True)
class _Pending:
    """A step whose result has not been used yet."""

    step: Step
    words: ResultWords
    exempt: str | None
    brought_nothing: bool
    """It failed or found nothing. Such a result is put to use by trying something else."""


class DeadStep(DefectDetector):
    """Watches for results on which no later call or message draws.

    The evidence is the share of such dead steps among the recent steps that are old enough to be judged.
    """

    name = "dead_step"
    description = "It makes calls whose results it never uses."
    remedy = "Put what it was looking for into the prompt or the rule file: where things are, and how to run them."
    charge = Charge.NAMED_STEPS
    dimension = "tool_use"
    warning_evidence = 0.35
    advice = "Several results were never used. Before each call, decide what you will do with its answer."
    subscribes_to = (items.Prompt,)
    parameters: ClassVar = DeadStepParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._pending: list[_Pending] = []
        self._dead: deque[int] = deque(maxlen=self.parameters.window)
        self._edited: Recent[str, bool] = Recent(MAX_EDITED_FILES)
        self._steps_in_turn = 0
        self._has_only_surveyed = True

    def on_item(self, item: Item) -> Iterable[Finding]:
        """A prompt begins a new turn."""
        self._pending = []
        self._steps_in_turn = 0
        self._has_only_surveyed = True
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        self._steps_in_turn += 1
        if step.operation not in (*_SURVEYS, "noop", "plan"):
            self._has_only_surveyed = False
        for path in step.effects:
            self._edited.swap(path, True)
        yield from self._judge_pending(step)
        if _is_made_for_its_result(step):
            self._await_use(step)
        if step.result.digest or self.value is not None:
            self.value = self._dead_share(step.number)

    def _judge_pending(self, step: Step) -> Iterator[Finding]:
        used_within = self.parameters.used_within
        still_pending = []
        for pending in self._pending:
            earlier = pending.step
            if pending.brought_nothing and step.batch != earlier.batch:
                is_same_call = step.call_digest == earlier.call_digest
                if is_same_call and not (pending.exempt or self.conversation.reason_to_repeat(step)):
                    self._dead.append(earlier.number)
                    why = f"`{earlier.summary}` brought nothing, and the agent just made the same call again."
                    yield self.finding(earlier.number, why, [step.number])
            elif pending.words.are_used_by(step):
                continue
            elif step.number - earlier.number < used_within:
                still_pending.append(pending)
            else:
                if not pending.exempt:
                    self._dead.append(earlier.number)
                why = f"Nothing in the next {used_within} steps drew on `{earlier.summary}`."
                yield self.finding(earlier.number, why, exempt=pending.exempt)
        self._pending = still_pending

    def _await_use(self, step: Step) -> None:
        brought_nothing = bool(step.result.failure) or (step.result.empty and step.operation in LOOKS)
        if not (brought_nothing or step.result_words):
            return  # the use of a bare number or "yes" leaves no trace
        words = ResultWords.of(step, self.conversation)
        if step.operation == "search":
            # Work in a folder that was searched is no sign that the matches were read. Their files' names are.
            files = tuple(path for path in words.targets if posixpath.splitext(path)[1])
            words = replace(words, targets=files)
        self._pending.append(_Pending(step.without_text, words, self._exemption(step), brought_nothing))

    def _dead_share(self, step: int) -> float:
        window = self.parameters.window
        last_judged = step - self.parameters.used_within
        dead = [number for number in self._dead if number > last_judged - window]
        judged = max(min(window, last_judged), self.parameters.shortest_window)
        return min(1, len(dead) / judged)

    def _exemption(self, step: Step) -> str | None:
        if self._is_first_look_around(step):
            return "a first look around"
        if self._is_passing_check(step):
            return "a passing check"
        if self._looks_at_own_changes(step):
            return "a look at its own changes"
        prompt = self.conversation.prompt
        if step.operation == "read" and any(posixpath.basename(path) in prompt for path in step.targets):
            return "the prompt names the file"
        return self.conversation.reason_to_repeat(step)

    def _is_first_look_around(self, step: Step) -> bool:
        allowed = self.parameters.longest_look_around if self._has_only_surveyed else self.parameters.look_around
        return step.operation in _SURVEYS and self._steps_in_turn <= allowed

    def _is_passing_check(self, step: Step) -> bool:
        if not step.executes or step.result.failure or step.operation == "other":
            return False
        if step.result.success or step.follows_edit or step.progress >= Progress.NEW_RESULT:
            return True
        return any(posixpath.basename(path) in step.subject for path in self._edited)  # a script of its own

    def _looks_at_own_changes(self, step: Step) -> bool:
        if step.operation == "vcs" and self._edited and not _only_shows_history(step):
            return True
        return any(path in self._edited for path in step.targets)


def _is_made_for_its_result(step: Step) -> bool:
    if step.effects or step.mutates or step.operation not in _MADE_FOR_AN_ANSWER:
        return False
    return bool(step.result.digest) and not step.was_refused


def _only_shows_history(step: Step) -> bool:
    commands = [words for words in step.action.commands if words[0] in ("git", "hg", "svn", "jj")]
    # Options may come before the verb, as in `git -C src log`.
    return bool(commands) and all(_HISTORY_VERBS.intersection(words[1:5]) for words in commands)
