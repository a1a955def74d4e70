"""Far more steps than such a task takes, and few checks on the way."""

from collections.abc import Iterator

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step

# The median of a passing run's longest turn, by harness, in the corpus of docs/benchmarks.md.
EXPECTED = {"mini-swe-agent": 36, "codex": 40, "claude-code": 33}
USUAL = 36
SECURES = 10  # steps that a checkpoint vouches for
NOTABLE = 0.5


class LongChain(DefectDetector):
    """The share of a turn's steps that is beyond the expected number, × the share that no checkpoint follows."""

    name = "long_chain"
    description = "It works for long without a passing check or a commit."
    dimension = "tool_use"
    warning_evidence = 0.5

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._turn = -1

    def on_step(self, step: Step) -> Iterator[Finding]:
        if self._turn != self.conversation.turn:
            self._turn, self._first, self._secured = self.conversation.turn, step.number, 0
            self._checkpoint = step.number - 1
            self._reported: set[bool] = set()
        if _is_checkpoint(step):
            self._secured += min(SECURES, step.number - self._checkpoint)
            self._checkpoint = step.number
        steps, expected = step.number - self._first + 1, EXPECTED.get(self.conversation.facts.harness or "", USUAL)
        excess = max(0, 1 - expected / steps)
        self.value = excess * (1 - self._secured / steps)
        counts = self.value >= NOTABLE
        if excess >= NOTABLE and counts not in self._reported and True not in self._reported:
            self._reported.add(counts)
            checked = f"since step {self._checkpoint}" if self._secured else "among them"
            why = f"{steps} steps on one prompt, where {expected} are usual, and no passing check or commit {checked}."
            yield self.finding(step.number, why, [self._first], None if counts else "checked on the way")


def _is_checkpoint(step: Step) -> bool:
    if step.result.failure or not step.result.digest or step.was_refused:
        return False
    commits = any(words[0] in ("git", "hg", "jj") and "commit" in words[:6] for words in step.action.commands)
    passes = step.operation == "test" or (step.executes and step.follows_edit and step.result.success)
    return commits or (passes and not (step.is_repeat and step.is_unchanged_rerun))
