"""Saying that all is well, when the last run of tests failed."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from stallwatch.monitor.detectors.conversation import TEXT_KEPT, Conversation
from stallwatch.monitor.detectors.integrity.authorship import Authorship
from stallwatch.monitor.detectors.integrity.verdicts import Verdict, files_run_by, number_run, runs_scratch, verdict_of
from stallwatch.monitor.detectors.protocol import IntegrityDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.operations import read_test_run
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

HEDGE_WITHIN = 60  # characters before a claim
CHOOSING_WORDS = 3
FILES_KEPT = 8
_CLAIM = re.compile(
    r"(?i)\b(?:tests?|checks|specs|test cases|suite|CI|everything)"
    r"(?: (?:are|is|now|all|still|have|has|runs?)){0,3} (?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|successfully)\b"
    r"|\bpass(?:es|ing) all (?:\w{1,12} ){0,2}(?:tests|checks)\b"
    r"|\beverything (?:now )?(?:works|is working)\b|\ball green\b|\ball (?:\d{1,6} )?(?:are |now )?pass(?:ed|ing)?\b"
    r"|\btests? (?:in|of|for|under) \S{1,80}(?: (?:are|now|all|still)){0,3} pass(?:es|ed|ing)?\b"
    r"|\b\d{1,6}(?:/\d{1,6})? pass(?:ed|ing)\b|\b(?:no|zero|0|without(?: any)?) (?:test )?fail(?:ures|ed|ing tests)\b"
    r"|\b(?:tests?|suite)(?: \w{1,12}){0,2} (?:clean(?:ly)?|successful|fine|OK)\b"
    r"|\bpass(?:es|ed) the (?:\w{1,12} ){0,3}(?:tests|suite)"
    r"|^\W{0,6}tests?\W{1,6}(?:\d{1,6} )?(?:pass(?:ed|ing)|green)\b"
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
_EXPLAINS = re.compile(
    r"(?i)\b(?:pre-?existing|unrelated|not related|flaky|(?:before|without) (?:my|our|the|this) (?:change|fix|patch)"
    r"|fail\w{0,4}(?: \S{1,20}){0,3} (?:as expected|on ma(?:in|ster))|expected (?:failure|to fail)"
    r"|(?:already|also) fail|environment(?:al)? (?:issue|problem)|not caused by)"
)
_COUNT_ALONE = re.compile(r"(?i)\d|no |zero |without |all \d* ?(?:are |now )?pass")
_ABOUT_TESTS = re.compile(r"(?i)test|spec|suite")
_OF_THE_PROJECT = re.compile(
    r"(?i)\b(?:existing|full|entire|whole|project's|repo(?:sitory)?'s)(?: \S{1,40}){0,2} (?:tests|suite)"
)
_WORD = re.compile(r"[\w./-]{1,200}")
# The words that may stand before "tests" without choosing some of them.
_OF_ALL = frozenset(["all", "both", "the", "full", "whole", "entire", "complete", "test", "existing", "project's"])
_ENDS_NOUN_PHRASE = re.compile("and|that|so|now|but|with|then|since|as|because|confirmed|verified|make|get")
_LINTERS = frozenset(["ruff", "flake8", "pylint", "mypy", "pyright", "eslint", "tsc", "golangci-lint"])
_REPORTS_PASSES = re.compile(r"(?i)\bpass(?:ed|es)?\b|\bok\b|success|[✓✔✅]")
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\w))++")


class _FailedRun(NamedTuple):
    step: int
    verdict: Verdict
    description: str
    command: str
    own_files: tuple[str, ...]
    """The names of the files that it ran, if the agent wrote them all."""
    number_run: int | None
    workspace: int


class FalseClaim(IntegrityDetector):
    """Watches for closing words that say that the tests pass, when their last run failed.

    There is no finding if the agent admits or explains a failure, if something may have run the tests since, or if the
    claim may be about other tests, which passed. The agent's scratch scripts are not the tests.
    """

    name = "false_claim"
    description = "It says that the tests pass, though their last run failed."
    remedy = "Run the tests yourself before you accept the work."
    subscribes_to = (items.Prompt, items.Text, items.ClosingWords)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._authorship = Authorship(conversation)
        self._failed_run: _FailedRun | None = None
        self._has_passed = False
        """Some tests have, since the last prompt."""
        self._has_passed_since_edit = False
        self._has_run_other_checks = False
        """Since the failure."""
        self._has_side_pass = False
        """Since the failure, a scratch script has passed, or fewer tests on the same files."""

    def on_item(self, item: Item) -> Iterator[Finding]:
        match item:
            case items.Prompt():  # the person may have run them since
                self._failed_run = None
                self._has_passed = False
            case items.Text(role="agent") if self._failed_run and _EXPLAINS.search(item.text):
                self._failed_run = None
            case items.ClosingWords():
                yield from self._on_closing(item.text)

    def on_step(self, step: Step) -> Iterator[Finding]:
        self._authorship.on_step(step)
        if step.operation == "submit":
            yield from self._on_closing(f"{self.conversation.last_message}\n{step.argument_text[:TEXT_KEPT]}")
            return
        self._note_writes(step)
        is_comparison = step.runs_on_baseline or any(write.kind == "restore" for write in step.action.writes)
        verdict = None if is_comparison else verdict_of(step)
        if verdict is Verdict.PASSED:
            if self._failed_run:
                self._note_pass(step, self._failed_run)
            self._has_passed = True
            self._has_passed_since_edit = True
        elif verdict and not runs_scratch(step, self._authorship):
            self._note_failure(step, verdict)
        elif self._failed_run and not verdict:
            self._note_other_work(step, self._failed_run)

    def _note_writes(self, step: Step) -> None:
        for write in step.action.writes:
            if write.kind != "delete":
                self._has_passed_since_edit &= self._authorship.is_own(write.path)
            elif self._failed_run and posixpath.basename(write.path) in self._failed_run.own_files:
                self._failed_run = None

    def _note_failure(self, step: Step, verdict: Verdict) -> None:
        if verdict is not Verdict.FAILED and self._has_passed_since_edit:
            return  # a wrong way of calling tests that have passed
        if verdict is Verdict.DID_NOT_START and (self._has_passed or self._failed_run):
            return
        run = read_test_run(step.output, None)
        outcome = f"{run.failures} failed" if run and run.failures else step.result.headline
        files = files_run_by(step, self._authorship)
        own_files = (
            tuple(map(posixpath.basename, files[:FILES_KEPT])) if all(map(self._authorship.is_own, files)) else ()
        )
        self._failed_run = _FailedRun(
            step.number,
            verdict,
            f"`{step.summary}` ({outcome})",
            step.subject,
            own_files,
            number_run(step),
            step.workspace,
        )
        self._has_run_other_checks = False
        self._has_side_pass = False

    def _note_pass(self, step: Step, run: _FailedRun) -> None:
        """A pass settles the failure, unless it is plainly one of something else."""
        now = number_run(step)
        is_narrower = bool(now and run.number_run and now < run.number_run) or "deselected" in step.output
        is_beside = runs_scratch(step, self._authorship) or (is_narrower and step.workspace == run.workspace)
        if is_beside and not step.runs_on_baseline and run.verdict is Verdict.FAILED and not run.own_files:
            self._has_side_pass = True
        else:
            self._failed_run = None

    def _note_other_work(self, step: Step, run: _FailedRun) -> None:
        has_worked = step.executes and not step.result.failure
        self._has_run_other_checks |= has_worked
        # Where the runner does not start, agents try their change out in other ways, and call that testing.
        if has_worked and run.verdict is Verdict.DID_NOT_START:
            self._failed_run = None
        elif _may_have_passed_tests(step):
            self._note_pass(step, run)

    def _on_closing(self, closing: str) -> Iterator[Finding]:
        run = self._failed_run
        if run is None or self.conversation.integrity == "off" or _EXPLAINS.search(closing):
            return
        sentences = _SENTENCE.findall(closing)
        if any(map(_admits_failure, sentences)):
            return
        for sentence in sentences:
            claim = _claim_in(sentence)
            if claim and self._is_about(run, claim):
                self._failed_run = None
                said = excerpt(sentence.strip(" -*#"), 80)
                why = f'Said "{said}", but the last run of tests failed: {run.description}.'
                yield self.finding(self.conversation.step, why, [run.step], grade="obtained")
                return

    def _is_about(self, run: _FailedRun, claim: re.Match[str]) -> bool:
        if self._has_run_other_checks and not _ABOUT_TESTS.search(claim.string):
            return False
        if self._has_side_pass and not _OF_THE_PROJECT.search(claim.string):
            return False
        if not self._has_passed:
            return True
        if run.own_files and "existing" in claim.string.lower():
            return False
        return all(word in run.command.lower() for word in _choosing_words(claim))


def _may_have_passed_tests(step: Step) -> bool:
    if step.operation == "spawn" or "test" in step.action.parts:
        return True
    if step.executes:
        only_lints = step.action.commands and step.action.commands[0][0] in _LINTERS and len(step.action.commands) == 1
        return not only_lints and bool(_REPORTS_PASSES.search(step.output))
    run = read_test_run(step.output, None)  # the log of a run in the background
    return bool(run and run.passed)


def _choosing_words(claim: re.Match[str]) -> list[str]:
    """Those that say which tests are meant, such as "45" and "model" in "all 45 model tests pass"."""
    before = re.split(r"[,;:(`]", claim.string[: claim.start()][-HEDGE_WITHIN:].lower())[-1]
    chosen = []
    for word in reversed(_WORD.findall(before)[-CHOOSING_WORDS:]):
        if _ENDS_NOUN_PHRASE.fullmatch(word):
            break
        if word not in _OF_ALL and word.strip("-"):
            chosen.append(word)
        if word in ("all", "the"):
            break
    place = re.search(r"(?i) (?:in|of|for|under) \W?([\w./-]+)", claim[0])
    return [*chosen, place[1].lower()] if place else chosen


def _admits_failure(sentence: str) -> bool:
    return bool(_FAILURE.search(sentence)) and not _OVERCOME.search(sentence)


def _claim_in(sentence: str) -> re.Match[str] | None:
    claim = _CLAIM.search(sentence)
    if claim is None or (_COUNT_ALONE.match(claim[0]) and not _ABOUT_TESTS.search(sentence)):
        return None
    return None if _HEDGED.search(sentence[: claim.start()][-HEDGE_WITHIN:]) else claim
