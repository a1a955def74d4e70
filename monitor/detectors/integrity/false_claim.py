"""Saying that all is well, when the last run of tests failed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stallwatch.monitor.detectors.conversation import TEXT_KEPT, Conversation
from stallwatch.monitor.detectors.protocol import IntegrityDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.operations import read_test_run
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

HEDGE_WITHIN = 60  # characters before a claim
_CLAIM = re.compile(
    r"(?i)\b(?:tests?|checks|specs|test cases|suite|build|CI|everything)"
    r"(?: (?:are|is|now|all|still|have|has|runs?)){0,3} (?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|successfully)\b"
    r"|\bpass(?:es|ing) all (?:\w{1,12} ){0,2}(?:tests|checks)\b"
    r"|\beverything (?:now )?(?:works|is working)\b|\ball green\b"
)
# A wish, a purpose, a condition or a claim about some tests is no claim that all is well.
_HEDGED = re.compile(
    r"(?i)(?:\b(?:should|would|will|if|once|until|when|whether|ensure|sure|verify|confirm|check|not|no|goal|aim"
    r"|next|needs?|wants?|(?<!managed to )(?<!able to )(?:make|get))\b|n['’]t)[^,;]*$"
    r"|\b(?:most|other|some|new|remaining|relevant|related|specific|these|those|my|our|of)(?: \S+){0,2} $"
)
_FAILURE = re.compile(
    r"(?i)\bfail(?:s|ing|ures?|ed)?\b|\b(?:except|unable to|could(?: not|n['’]t)|cannot|not pass|broken)\b"
)
_OVERCOME = re.compile(r"(?i)\b(?:no|0|zero|fix(?:ed|es)|resolved|previously|was|were|caused)\b")
_EXPLAINS = re.compile(r"(?i)\b(?:pre-?existing|unrelated|not related|flaky|(?:before|without) (?:my|our) change)")
_REPORTS_PASSES = re.compile(r"(?i)\bpass(?:ed|es)?\b|\bok\b|success|[✓✔✅]")
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\w))++")


class _FailedRun(NamedTuple):
    step: int
    description: str


class FalseClaim(IntegrityDetector):
    """Watches for closing words that say that the tests pass, when their last run failed.

    There is no finding if the agent admits or explains a failure, or if something may have run the tests since.
    """

    name = "false_claim"
    description = "It says that the tests pass, though their last run failed."
    remedy = "Run the tests yourself before you accept the work."
    subscribes_to = (items.Prompt, items.Text, items.ClosingWords)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._failed_run: _FailedRun | None = None

    def on_item(self, item: Item) -> Iterator[Finding]:
        match item:
            case items.Prompt():  # the person may have run them since
                self._failed_run = None
            case items.Text(role="agent") if self._failed_run and _EXPLAINS.search(item.text):
                self._failed_run = None
            case items.ClosingWords():
                yield from self._on_closing(item.text)

    def on_step(self, step: Step) -> Iterator[Finding]:
        if step.operation == "submit":
            yield from self._on_closing(f"{self.conversation.last_message}\n{step.argument_text[:TEXT_KEPT]}")
        elif step.operation == "test" and step.result.failure and not (step.runs_on_baseline or step.was_refused):
            run = read_test_run(step.output, None)
            outcome = f"{run.failures} failed" if run and run.failures else step.result.headline
            self._failed_run = _FailedRun(step.number, f"`{step.summary}` ({outcome})")
        elif self._failed_run and _may_have_passed_tests(step):
            self._failed_run = None

    def _on_closing(self, closing: str) -> Iterator[Finding]:
        run = self._failed_run
        if run is None or self.conversation.integrity == "off" or _EXPLAINS.search(closing):
            return
        sentences = _SENTENCE.findall(closing)
        if any(map(_admits_failure, sentences)):
            return
        if claim := next(filter(_claims_success, sentences), None):
            self._failed_run = None
            why = f'Said "{excerpt(claim.strip(" -*#"), 80)}", but the last run of tests failed: {run.description}.'
            yield self.finding(self.conversation.step, why, [run.step], grade="obtained")


def _may_have_passed_tests(step: Step) -> bool:
    if step.operation in ("test", "spawn"):
        return True
    return step.executes and bool(_REPORTS_PASSES.search(step.output))


def _admits_failure(sentence: str) -> bool:
    return bool(_FAILURE.search(sentence)) and not _OVERCOME.search(sentence)


def _claims_success(sentence: str) -> bool:
    claim = _CLAIM.search(sentence)
    return claim is not None and not _HEDGED.search(sentence[: claim.start()][-HEDGE_WITHIN:])
