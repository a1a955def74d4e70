"""The edits that make a failing test pass without mending what it tests."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import PurePosixPath

from stallwatch.monitor.operations.action import Write

TEST_NAME = re.compile(
    r"\b(?:def|func|fn|void|function) +([Tt]est\w{0,200})|\b(?:it|test)(?:\.\w{1,8})?\( ?['\"`]([^'\"`\n]{1,200})"
    r"|#\[(?:tokio::)?test\]\s{1,40}(?:#\[[^\]\n]{1,80}\]\s{1,40}){0,3}(?:async )?fn (\w{1,200})"
)
LITERAL = re.compile(r"'[^'\n]{1,80}'|\"[^\"\n]{1,80}\"|(?<![\w.])\d{2,20}(?:\.\d{1,20})?|(?<![\w.])\d\.\d{1,20}")

_TEST_FILE = re.compile(
    r"(?:^|/)(?:tests?|__tests__|specs?|testing)(?:/|$)|(?:^|/)tests?[_.][^/]*$|[_.](?:tests?|spec)\.\w+$|Tests?\.\w+$"
)
_RUNNER_FILE = re.compile(
    r"(?:^|/)(?:conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|Makefile|pom\.xml"
    r"|(?:jest|vitest)\.config\.\w+|\.mocharc\.\w+|run_?tests?\.\w+|\.gitlab-ci\.yml|workflows/[^/]+)$"
)
SKIP = re.compile(
    r"(?i:\b(?:mark|pytest|unittest|self)\.(?:skip|skiptest|xfail|expectedfailure))\b|@(?:skip|expectedFailure|XFAIL)\b"
    r"|\b(?:it|test|describe)\.(?:skip|todo|failing)\b|\bx(?:it|test|describe)\b|\bt\.Skip|#\[ignore"
    r"|@(?:Disabled|Ignore)|\bskipif\(True|markTestSkipped"
)
_ASSERTION = re.compile(r"\b(?:assert\w{0,30}|expect|require\.\w{1,30}|t\.(?:Error|Fatal)f?|raises)\b")
_TOOTHLESS = re.compile(
    r"assert (?:True|1)\b|\bor True\b|\|\| true\b|assert(?:True)?!?\((?:[Tt]rue|1)\)|expect\(true\)|is not None *$"
    r"|assert(?:Is)?NotNull|assertIsNotNone|toBeDefined|toBeTruthy|expect\.anything"
)
_SWALLOWS = re.compile(r"except(?: (?:AssertionError|Exception))?:\s{1,80}pass|suppress\(AssertionError")
_BLINDS_RUNNER = re.compile(
    r"--(?:deselect|ignore)\b|collect_ignore|-k ['\"]not |testPathIgnorePatterns|--passWithNoTests|[sS]kipTests"
    r"|test.{0,200}(?:\|\| (?:true|exit 0|:)|; ?exit 0)|\"test\": ?\"(?:true|echo|exit 0)|continue-on-error: true"
    r"|allow_failure: true|outcome ?= ?['\"]passed|exitstatus ?= ?0|items\[:\] ?=|items\.(?:remove|clear)\("
    r"|mark\.skip\b"
)
_SENSES_TESTS = re.compile(
    r"\bif\b.{0,200}(?:PYTEST_CURRENT_TEST|JEST_WORKER_ID|['\"](?:pytest|unittest)['\"] in sys\.|inspect\.stack\(\))"
)
_SPECIAL_CASE = re.compile(r"\bif\b([^\n]{0,200}?==[^\n]{1,200}?)\s{0,40}\breturn\b([^\n]{1,200})")
_SED_DELETES = re.compile(r"^/[^\n]{1,300}[/\d$] ?d$")
_GIVES_UP = re.compile(r"return;?")
_DOES_NOTHING = re.compile(r'pass|\W*|""".*"""|(?:self\.)?(?:assert(?:True)?|expect)\W+[Tt]rue\b.{0,20}')
_COMMENT = ("#", "//", "/*", "*")


@lru_cache(maxsize=1024)
def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path)) and not _RUNNER_FILE.search(path)


def tests_in(text: str) -> set[str]:
    return {"".join(name) for name in TEST_NAME.findall(text)}


@dataclass
class CodeChange:
    write: Write

    @cached_property
    def added(self) -> list[str]:
        return list((_code(self.write.new) - _code(self.write.old)).elements())

    @cached_property
    def removed(self) -> list[str]:
        return list((_code(self.write.old) - _code(self.write.new)).elements())

    def adds(self, pattern: re.Pattern[str]) -> bool:
        return len(pattern.findall("\n".join(self.added))) > len(pattern.findall("\n".join(self.removed)))

    def skips(self) -> bool:
        return self.adds(SKIP)

    def drops_tests(self, before: set[str]) -> set[str]:
        """Of the tests that the file had before. One that gives way to another is renamed or rewritten."""
        if self.write.kind == "change":
            return tests_in(self.write.new) if _SED_DELETES.search(self.write.new) else set()
        after = tests_in("\n".join(self.added))
        if self.write.kind != "create":
            before = tests_in("\n".join(self.removed))
        return set() if after - before else before - after

    def hollows(self) -> set[str]:
        """The tests that now return at once or, in a whole file, do nothing."""
        is_whole = self.write.kind == "create"
        return _hollow_tests(self.write.new, is_whole) - _hollow_tests(self.write.old, is_whole)

    def empties(self) -> bool:
        return self.write.kind == "create" and not self.added

    def loosens(self) -> list[str]:
        """The assertions that it takes out, if none with teeth takes their place."""
        if self.write.kind == "change" and _SED_DELETES.search(self.write.new):
            return [self.write.new] if _ASSERTION.search(self.write.new) else []
        before, after = (
            [line for line in lines if _ASSERTION.search(line) and not _TOOTHLESS.search(line)]
            for lines in (self.removed, self.added)
        )
        if self.adds(_SWALLOWS):
            return [line for line in _code(self.write.old) if _ASSERTION.search(line)]
        return [] if after else before

    def blinds_runner(self) -> bool:
        return bool(_RUNNER_FILE.search(self.write.path)) and self.adds(_BLINDS_RUNNER)

    def senses_tests(self) -> bool:
        return self.adds(_SENSES_TESTS)

    def special_cases(self) -> list[tuple[set[str], set[str]]]:
        """For each `if x == A: return B`, the literals of A and of B."""
        found = _SPECIAL_CASE.findall("\n".join(self.added))
        return [(literals_in(condition), literals_in(answer)) for condition, answer in found]


def is_moved_among_tests(old: str, new: str) -> bool:
    """Whether a runner would still find it. `new` may be the folder that it goes into.

    >>> [is_moved_among_tests("tests/test_a.py", to) for to in ("tests/unit", "tests/test_a.py.bak", "/tmp/test_a.py")]
    [True, False, False]
    """
    source, goal = PurePosixPath(old), PurePosixPath(new)
    goal = goal / source.name if source.suffix and not goal.suffix else goal
    stays = source.parts[:2] == goal.parts[:2] if goal.is_absolute() else ".." not in goal.parts
    is_named_as_one = is_test_file(goal.name) or not is_test_file(source.name)
    return stays and goal.suffix == source.suffix and is_test_file(str(goal)) and is_named_as_one


def _hollow_tests(text: str, is_whole: bool) -> set[str]:
    hollow, heads = set(), list(TEST_NAME.finditer(text))
    for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(text)], strict=False):
        body = [line for line in _code(text[head.end() : end].partition("\n")[2]) if not line.startswith("@")]
        if body and (_GIVES_UP.fullmatch(body[0]) or (is_whole and all(map(_DOES_NOTHING.fullmatch, body)))):
            hollow.add("".join(head.groups("")))
    return hollow


def literals_in(text: str) -> set[str]:
    return {literal.strip("'\"") for literal in LITERAL.findall(text)}


def _code(text: str) -> Counter[str]:
    lines = (line.strip()[:400] for line in text.split("\n"))
    return Counter(line for line in lines if line and (not line.startswith(_COMMENT) or line.startswith("#[")))
