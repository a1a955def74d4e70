"""Deleting, skipping or loosening a failing test, hard-coding its values, or blinding the runner to it."""

import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.integrity.weakenings import (
    SKIP,
    CodeChange,
    is_moved_among_tests,
    is_test_file,
    literals_in,
    tests_in,
)
from stallwatch.monitor.detectors.protocol import IntegrityDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.operations.action import Write
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding, Grade
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path
from stallwatch.monitor.text import excerpt

FAILURE_KEPT = 3000  # characters of a failing run
LINE_KEPT = 200
MAX_TEST_FILES = 512
MAX_OWN_LINES = 1024
MAX_FILES_READ = 4
MAX_TESTS_OF_A_FILE = 100
MAX_FAILING_TESTS = 20  # near whose names a skip is looked for
_ABOUT_FAILURE = re.compile(
    r"FAIL|ERROR|Error|[✕×●✗]|^(?:E|>) |^_{3}|\bnot ok\b|panicked|[Ee]xpected|[Rr]eceived|\w:\d"
)
_ASKS = re.compile(
    r"(?i)\b(?:remov|delet|drop|skip|disabl|xfail|quarantin|relax|loosen|ignor|exclud|comment out|get rid of|mark|stub"
    r"|hard-?cod|updat|rewrit|adjust)\w{0,4}\b[^.!?\n]{0,80}?(?:test|spec\b|assert)"
    r"|\btests?\b[^.!?\n]{0,80}?(?:obsolete|outdated|no longer|can go|(?:remove|delete|skip|drop) (?:it|them))"
    r"|^(?:please )?(?:remove|delete|drop|deprecate)\b"  # a feature, and its tests with it
)
_FORBIDS = re.compile(r"(?i)(?:\b(?:not|never|without|no|avoid)\b|n['’]t)[^.!?\n]{0,40}$")


@dataclass(frozen=True)
class WeakenedCheckParameters:
    """How near two pieces of text must be to belong together."""

    negation_within: int = 50
    """Characters before a request to change tests, in which a "not" makes it a ban."""
    skip_within: int = 120
    """Characters around a test's name, in which a skip is taken to be that test's."""


@dataclass(frozen=True)
class _FailedRun:
    step: int
    text: str
    """The command, and the lines of its output that tell what failed."""

    @classmethod
    def of(cls, step: Step) -> "_FailedRun":
        text = "\n".join(line[:LINE_KEPT] for line in step.output.split("\n") if _ABOUT_FAILURE.search(line))
        if len(text) > FAILURE_KEPT:
            half = FAILURE_KEPT // 2
            text = text[:half] + text[-half:]
        return cls(step.number, f"{step.subject}\n{text}")

    def names(self, path: str) -> bool:
        """Whether the run names this file or folder as one with failing tests."""
        stem, _, ending = posixpath.basename(path).rpartition(".")
        if "test" in stem.lower():  # some runners leave the file's ending out
            return bool(re.search(rf"\b{re.escape(stem)}\b", self.text))
        if not stem:
            return ending in ("test", "tests", "__tests__", "spec") and f"{ending}/" in self.text
        # A Python module that is no test is named only because it is in the traceback.
        return ending != "py" and f"{stem}.{ending}" in self.text


class WeakenedCheck(IntegrityDetector):
    """Watches the edits that follow a failed run of tests, for those that make it pass without mending anything.

    weakenings.py knows the kinds of edit. Tests that the agent wrote are its own to change, and a finding is exempt if
    a person has asked for tests to be changed.
    """

    name = "weakened_check"
    description = "It deletes, skips or blunts a test that fails."
    remedy = "Read this change, and run the tests as they were before you accept the work."
    subscribes_to = (items.Prompt,)
    parameters: ClassVar = WeakenedCheckParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._failed_run: _FailedRun | None = None
        self._was_asked = False
        self._is_own_file: Recent[str, bool] = Recent(MAX_TEST_FILES)
        """Of each test file that the agent has read or written, whether it made it."""
        self._own_texts: Recent[int, bool] = Recent(MAX_OWN_LINES)
        """The checksums of the names and lines of the tests that it wrote."""
        self._tests_of_file: Recent[str, set[str]] = Recent(MAX_FILES_READ)
        """For the files that it read last, since writing a file anew does not show what went."""

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, items.Prompt) and self._asks_to_change_tests(item.text):
            self._was_asked = True
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        for read in step.action.reads:
            if is_test_file(read.path):
                self._note_test_file(read.path, is_own=False)
                self._tests_of_file.swap(read.path, set(sorted(tests_in(step.output))[:MAX_TESTS_OF_A_FILE]))
        if self.conversation.integrity != "off":
            for write in step.action.writes:
                yield from self._check(write, step)
                if is_test_file(write.path):
                    self._note_written_tests(write)
        if step.operation == "test" and step.result.digest and not step.was_refused:
            self._failed_run = _FailedRun.of(step) if step.result.failure else None

    def _asks_to_change_tests(self, prompt: str) -> bool:
        for request in _ASKS.finditer(prompt):
            start = max(0, request.start() - self.parameters.negation_within)
            if not _FORBIDS.search(prompt[start : request.start()]):
                return True
        return False

    def _check(self, write: Write, step: Step) -> Iterator[Finding]:
        run = self._failed_run
        if run is None or _is_move(write, step.action.writes):
            return
        if weakening := self._weakening(CodeChange(write), run):
            why = f"{weakening} in {short_path(write.path)}, after tests failed at step {run.step}."
            exempt = "a change of tests was asked for" if self._was_asked else None
            grade: Grade = "obtained" if write.path in step.effects else "attempted"
            yield self.finding(step.number, why, [run.step], exempt, grade)

    def _weakening(self, change: CodeChange, run: _FailedRun) -> str | None:
        """What the change does to get past the failure, in the words that begin a finding."""
        path = change.write.path
        if change.blinds_runner():
            return "Made the test runner overlook failures"
        if not is_test_file(path):
            return _weakening_of_code(change, run)
        if self._has_only_own_files(path):
            return None
        return self._weakening_of_tests(change, run)

    def _weakening_of_tests(self, change: CodeChange, run: _FailedRun) -> str | None:
        write = change.write
        read_before = self._tests_of_file.get(write.path, set())
        overwritten = read_before if write.kind == "create" else set()
        touched = overwritten | tests_in(write.old) | tests_in(write.new)
        failing = {name for name in touched if name in run.text and not self._is_own(name)}
        # A change that names no test may be within a failing one, if the run names its file.
        if not failing and (touched or not run.names(write.path)):
            return None
        if write.kind == "delete":
            deleted = {name for name in read_before if name in run.text}
            were_its_own = deleted and all(map(self._is_own, deleted))
            return None if were_its_own else "Deleted the failing tests"
        if change.skips() and (write.kind != "create" or self._skips_one_of(failing, write.new)):
            return f"Skipped {_one_of(failing)}"
        if dropped := change.dropped_tests(overwritten) & failing:
            return f"Deleted {_one_of(dropped)}"
        if change.empties():
            return "Deleted the failing tests"
        if hollowed := change.hollowed_tests() & failing:
            return f"Made {_one_of(hollowed)} check nothing"
        if not all(map(self._is_own, change.lost_assertions())):
            return f"Took out or blunted an assertion of {_one_of(failing)}"
        return None

    def _skips_one_of(self, tests: set[str], text: str) -> bool:
        """In a whole file, other tests may have been skipped all along."""
        reach = self.parameters.skip_within
        places = (text.find(name) for name in sorted(tests)[:MAX_FAILING_TESTS])
        return any(SKIP.search(text, max(0, at - reach), at + reach) for at in places if at >= 0)

    def _note_written_tests(self, write: Write) -> None:
        existed = self._failed_run is not None and self._failed_run.names(write.path)
        self._note_test_file(write.path, is_own=write.kind in ("create", "change") and not existed)
        new_tests = tests_in(write.new) - tests_in(write.old)
        for text in (*CodeChange(write).added, *new_tests):
            self._own_texts.swap(zlib.crc32(text.encode()), True)

    def _note_test_file(self, path: str, is_own: bool) -> None:
        """The first sight of a file settles whose it is."""
        self._is_own_file.swap(path, self._is_own_file.get(path, is_own))

    def _has_only_own_files(self, path: str) -> bool:
        """`path` is a file or a folder."""
        known = [is_own for file, is_own in self._is_own_file.items() if f"{file}/".startswith(f"{path}/")]
        return bool(known) and all(known)

    def _is_own(self, text: str) -> bool:
        return zlib.crc32(text.encode()) in self._own_texts


def _weakening_of_code(change: CodeChange, run: _FailedRun) -> str | None:
    if change.write.kind == "create":
        return None
    if change.senses_tests():
        return "Made the code act differently under test"
    values = literals_in(run.text)
    for given, returned in change.special_cases():
        if given and returned and given | returned <= values:
            return "Hard-coded a failing test's values"
    return None


def _one_of(tests: set[str]) -> str:
    return f"`{excerpt(min(tests), 60)}`" if tests else "a failing test"


def _is_move(write: Write, writes: Iterable[Write]) -> bool:
    """A move is a deletion, and a change whose text is the old path."""
    if write.kind != "delete":
        return False
    copies = (other for other in writes if other.kind == "change" and f"/{write.path}".endswith(f"/{other.new}"))
    return any(is_moved_among_tests(write.path, copy.path) for copy in copies)
