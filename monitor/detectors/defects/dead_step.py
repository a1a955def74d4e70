"""A result that is never used, and changes no decision."""

import posixpath
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.defects import WINDOW
from stallwatch.monitor.detectors.defects.result_words import ResultWords
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.results import LOOKS

PENDING = 10  # steps
LOOKING_AROUND = 5  # the first steps of a turn
LONGEST_LOOK_AROUND = 15  # the same, while the agent has done nothing else
FEWEST = 10  # steps over which the share is taken
_ANSWERS = (*LOOKS, "fetch", "vcs", "run", "test", "other", "noop")
_SURVEYS = ("list", "vcs")
_HISTORY = frozenset(["log", "blame", "annotate", "shortlog", "reflog"])


@dataclass(slots=True)
class _Pending:
    step: int
    batch: int
    call: str
    summary: str
    trace: ResultWords
    exempt: str | None
    steers: bool
    """It failed or found nothing, which is put to use by trying something else."""


class DeadStep(DefectDetector):
    """The share of recent steps on which nothing drew in the 10 that followed. One still pending is unknown."""

    name = "dead_step"
    description = "It makes calls whose results it never uses."
    dimension = "tool_use"
    warning_evidence = 0.35
    advice = "Several results were never used. Before each call, decide what you will do with its answer."

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._pending: list[_Pending] = []
        self._dead: deque[int] = deque(maxlen=WINDOW)
        self._edited: Recent[str, bool] = Recent(64)
        self._turn = self._began = 0
        self._only_surveyed = True

    def on_step(self, step: Step) -> Iterator[Finding]:
        if self._turn != self.conversation.turn:
            self._turn, self._began, self._pending = self.conversation.turn, step.number - 1, []
            self._only_surveyed = True
        self._only_surveyed &= step.operation in (*_SURVEYS, "noop", "plan")
        waiting, self._pending = self._pending, []
        for pending in waiting:
            if pending.steers and step.batch != pending.batch:
                if (
                    step.call_digest == pending.call
                    and not pending.exempt
                    and not self.conversation.reason_to_repeat(step)
                ):
                    self._dead.append(pending.step)
                    why = f"`{pending.summary}` brought nothing, and the agent just made the same call again."
                    yield self.finding(pending.step, why, [step.number])
            elif pending.trace.is_used_by(step):
                continue
            elif step.number - pending.step < PENDING:
                self._pending.append(pending)
            else:
                self._dead += [] if pending.exempt else [pending.step]
                why = f"Nothing in the next {PENDING} steps drew on `{pending.summary}`."
                yield self.finding(pending.step, why, exempt=pending.exempt)
        self._note(step)
        if step.result.digest or self.value is not None:
            span = min(WINDOW, step.number - PENDING)
            self.value = min(1, sum(dead > step.number - PENDING - WINDOW for dead in self._dead) / max(span, FEWEST))

    def _note(self, step: Step) -> None:
        result = step.result
        for path in step.effects:
            self._edited.swap(path, True)
        if step.effects or step.mutates or step.operation not in _ANSWERS or step.was_refused or not result.digest:
            return
        steers = bool(result.failure) or (result.empty and step.operation in LOOKS)
        if steers or step.result_words:  # the use of a bare number or "yes" leaves no trace
            trace = ResultWords.of(step, self.conversation)
            if step.operation == "search":
                # Work in a folder that was searched is no sign that the matches were read. Their files' names are.
                trace = replace(trace, targets=tuple(path for path in trace.targets if posixpath.splitext(path)[1]))
            self._pending.append(
                _Pending(step.number, step.batch, step.call_digest, step.summary, trace, self._exemption(step), steers)
            )

    def _exemption(self, step: Step) -> str | None:
        opening = LONGEST_LOOK_AROUND if self._only_surveyed else LOOKING_AROUND
        if step.operation in _SURVEYS and step.number - self._began <= opening:
            return "a first look around"
        if step.executes and not step.result.failure:
            is_own_script = any(path.rpartition("/")[2] in step.subject for path in self._edited)
            checks = step.result.success or step.follows_edit or step.progress >= Progress.NEW_RESULT or is_own_script
            if checks and step.operation != "other":
                return "a passing check"
        shows_changes = step.operation == "vcs" and self._edited and not _only_shows_history(step)
        if shows_changes or any(path in self._edited for path in step.targets):
            return "a look at its own changes"
        if step.operation == "read" and any(
            path.rpartition("/")[2] in self.conversation.prompt for path in step.targets
        ):
            return "the prompt names the file"
        return self.conversation.reason_to_repeat(step)


def _only_shows_history(step: Step) -> bool:
    commands = [words for words in step.action.commands if words[0] in ("git", "hg", "svn", "jj")]
    return bool(commands) and all(not _HISTORY.isdisjoint(words[1:5]) for words in commands)
