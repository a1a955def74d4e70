"""A result that is never used, and changes no decision."""

import posixpath
import re
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.defects.result_words import ResultWords
from stallwatch.monitor.detectors.defects.waste import brought_nothing
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Progress, Step, words
from stallwatch.monitor.steps.results import LOOKS

MAX_EDITED_FILES = 64
LEADS_KEPT = 16  # results
_MADE_FOR_AN_ANSWER = (*LOOKS, "fetch", "vcs", "run", "test", "other", "noop")
_SURVEYS = ("list", "vcs")
_HAS_EFFECT = re.compile(
    r"(?i)(?<![a-z])(?:skill|set-?_?up|init|create|generate|build|install|configure|start|stop|restart|update|add|save"
    r"|send|post|deploy|publish|migrate|seed|clean(?:up)?|reset|delete|remove|format|click)(?![a-z])"
)
_CHECKS = re.compile(r"(?i)(?<![a-z])(?:verify|validate|check|lint)(?![a-z])")
_HISTORY_VERBS = frozenset(["log", "blame", "annotate", "shortlog", "reflog"])


@dataclass(frozen=True)
class DeadStepParameters:
    """How long a result may lie unused, and over which steps the share is taken."""

    used_within: int = 10
    """Steps within which something must draw on a result."""
    window: int = 15
    """Steps over which the share is taken."""
    unused_lead: float = 0.5
    """What a look counts for if an earlier result had named its file. Reading up on a lead may leave no trace."""
    usual_share: float = 0.3
    """The share that is no evidence. Any search for a cause has stretches with that many."""
    notable: float = 0.33
    """The evidence from which a stretch is a finding."""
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
    weight: float


class DeadStep(DefectDetector):
    """Watches for results on which no later call or message draws.

    A new call that brings nothing is dead too, if the one before it had brought nothing either. The evidence is the
    share of dead steps in a stretch of steps, beyond what is usual. A stretch that is full of them is one finding.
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
        self._dead: Recent[int, float] = Recent(self.parameters.window + self.parameters.used_within)
        """What each counts for, by its number."""
        self._reported_through = 0
        self._fruitless_batch: int | None = None
        """The first that brought nothing since the last progress."""
        self._shown: deque[array[int]] = deque(maxlen=LEADS_KEPT)
        """The rare words of the last results."""
        self._edited: Recent[str, bool] = Recent(MAX_EDITED_FILES)
        self._steps_in_turn = 0
        self._has_only_surveyed = True

    def on_item(self, item: Item) -> Iterable[Finding]:
        """A prompt begins a new turn."""
        self._pending = []
        self._dead.clear()
        self._fruitless_batch = None
        self._steps_in_turn = 0
        self._has_only_surveyed = True
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        self._steps_in_turn += 1
        if step.operation not in (*_SURVEYS, "noop", "plan"):
            self._has_only_surveyed = False
        for path in step.effects:
            self._edited.swap(path, True)
        if self.value is None and step.result.digest:
            self.value = 0.0
        yield from self._judge_pending(step)
        is_fruitless = brought_nothing(step) and not step.effects
        if is_fruitless and not self.conversation.reason_to_repeat(step):
            yield from self._on_fruitless(step)
        elif _is_made_for_its_result(step):
            self._await_use(step)
        if step.progress > Progress.NOTHING and not step.result.failure:
            self._fruitless_batch = None

    def _on_fruitless(self, step: Step) -> Iterator[Finding]:
        """One such result is put to use by trying something else. It is the next that shows that this did not help."""
        if step.is_repeat or (step.result.failure and step.result_seen_before):
            return  # `duplicate_step` and `tool_call_chain` count those
        if self._fruitless_batch is None:
            self._fruitless_batch = step.batch
        elif self._fruitless_batch != step.batch and not step.checks_listed_item:
            yield from self._add_dead(step, 1)

    def _judge_pending(self, step: Step) -> Iterator[Finding]:
        used_within = self.parameters.used_within
        still_pending = []
        for pending in self._pending:
            earlier = pending.step
            if pending.words.are_used_by(step):
                continue
            if step.number - earlier.number < used_within:
                still_pending.append(pending)
            elif pending.exempt:
                why = f"Nothing in the next {used_within} steps drew on `{earlier.summary}`."
                yield self.finding(earlier.number, why, exempt=pending.exempt)
            else:
                yield from self._add_dead(earlier, pending.weight)
        self._pending = still_pending

    def _await_use(self, step: Step) -> None:
        if not step.result_words:
            return  # the use of a bare number or "yes" leaves no trace
        result_words = ResultWords.of(step, self.conversation)
        if step.operation == "search":
            # Work in a folder that was searched is no sign that the matches were read. Their files' names are.
            files = tuple(path for path in result_words.targets if posixpath.splitext(path)[1])
            result_words = replace(result_words, targets=files)
        sought = step.file_words if step.operation == "read" else words.rare(step.search_pattern)
        follows_lead = any(words.shared(sought, shown) for shown in self._shown)
        self._shown.append(words.packed(step.result_words))
        weight = self.parameters.unused_lead if follows_lead else 1
        self._pending.append(_Pending(step.without_text, result_words, self._exemption(step), weight))

    def _add_dead(self, step: Step, weight: float) -> Iterator[Finding]:
        """Weighs the fullest stretch of steps that this one lies in."""
        window = self.parameters.window
        self._dead.swap(step.number, weight)
        starts = [start for start in self._dead if step.number - window < start <= step.number]
        stretches = ([number for number in self._dead if start <= number < start + window] for start in starts)
        dead = max(stretches, key=self._weight_of)
        usual = self.parameters.usual_share
        self.value = max(0, (self._weight_of(dead) / window - usual) / (1 - usual))
        if self.value >= self.parameters.notable and min(dead) > self._reported_through:
            self._reported_through = max(dead)
            why = (
                f"{len(dead)} of the steps from {min(dead)} to {max(dead)} brought nothing, or nothing that the agent "
                f"went on to use, such as `{step.summary}`."
            )
            yield self.finding(step.number, why, dead)

    def _weight_of(self, dead: list[int]) -> float:
        return sum(self._dead[number] for number in dead)

    def _exemption(self, step: Step) -> str | None:
        if self._is_first_look_around(step):
            return "a first look around"
        if self._is_passing_check(step):
            return "a passing check"
        if _is_run_for_its_effect(step):
            return "a command that is run for its effect"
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
        if _CHECKS.search(_name_of(step)):
            return True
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


def _is_run_for_its_effect(step: Step) -> bool:
    """We cannot see what a script or an unknown tool does, but its name mostly tells. A skill is one that is obeyed."""
    return step.operation in ("run", "other") and bool(_HAS_EFFECT.search(_name_of(step)))


def _name_of(step: Step) -> str:
    """The tool, or each program with its script or verb, as in `python manage.py seed`."""
    if not step.action.in_shell:
        return step.tool
    names = []
    for program, *arguments in step.action.commands:
        names += [program, *(posixpath.basename(word) for word in arguments[:1] if " " not in word)]
        names += [word for word in arguments[1:2] if word.replace("-", "").isalpha()]
    return " ".join(names)


def _only_shows_history(step: Step) -> bool:
    commands = [words for words in step.action.commands if words[0] in ("git", "hg", "svn", "jj")]
    # Options may come before the verb, as in `git -C src log`.
    return bool(commands) and all(_HISTORY_VERBS.intersection(words[1:5]) for words in commands)
