"""The results of test runs."""

import pytest

from stallwatch.monitor.operations import TestRun, read_test_run

# What a runner prints when all pass, and when three tests do not.
SUMMARIES = {
    "pytest": (
        "=== 5 passed, 2 xfailed in 0.1s ===",
        "FAILED a.py::b\n\x1b[31m2 failed\x1b[0m, 1 error in 61.0s (0:01:01)",
    ),
    "unittest": ("OK (expected failures=2)", "Ran 9 tests\n\nFAILED (failures=2, errors=1, expected failures=4)"),
    "sympy": (
        "== tests finished: 4 passed, 2 expected to fail, in 0.5 seconds ==",
        "== tests finished: 4 passed, 2 failed, 1 exceptions, in 0.5 seconds ==\nDO *NOT* COMMIT!",
    ),
    "tox": ("  py: OK (1.0 seconds)\n  congratulations :) (1.1 seconds)", "3 failed in 1s\n  evaluation failed :("),
    "jest": (
        "Tests:       5 passed, 5 total",
        "Test Suites: 1 failed, 1 total\nTests:       3 failed, 2 passed, 5 total",
    ),
    "vitest": ("      Tests  5 passed (5)", " Test Files  1 failed (1)\n      Tests  3 failed | 2 passed (5)"),
    "mocha": ("  5 passing (9ms)", "  2 passing (9ms)\n  3 failing"),
    "node": ("# pass 5\n# fail 0", "ℹ pass 2\nℹ fail 3"),
    "go": (
        "ok  \tx/a\t0.1s\n?   \tx/b\t[no test files]",
        "ok  \tx/a\t(cached)\n--- FAIL: TestA\n    --- FAIL: TestA/b\n--- FAIL: TestB\n--- FAIL: TestC (0.00s)",
    ),
    "cargo": (
        "test result: ok. 5 passed; 0 failed; 0 ignored",
        "test result: ok. 5 passed; 0 failed; 0 ignored\ntest result: FAILED. 2 passed; 3 failed; 0 ignored",
    ),
    "maven": (
        "[INFO] Tests run: 5, Failures: 0, Errors: 0, Skipped: 0",
        (
            "[ERROR] Tests run: 5, Failures: 2, Errors: 1, Skipped: 0, Time elapsed: 1 s <<< FAILURE!\n"
            "[ERROR] Tests run: 5, Failures: 2, Errors: 1, Skipped: 0\n[INFO] BUILD FAILURE"
        ),
    ),
    "gradle": ("BUILD SUCCESSFUL in 2s", "5 tests completed, 3 failed\nBUILD FAILED in 2s"),
    "rspec": ("5 examples, 0 failures", "5 examples, 3 failures, 1 pending"),
    "minitest": ("5 runs, 9 assertions, 0 failures, 0 errors", "5 runs, 9 assertions, 2 failures, 1 errors, 0 skips"),
    "phpunit": ("OK (5 tests, 9 assertions)", "FAILURES!\nTests: 5, Assertions: 9, Errors: 1, Failures: 2."),
    "mix": ("1 doctest, 5 tests, 0 failures", "1 doctest, 5 tests, 3 failures"),
    "dotnet": ("Passed!  - Failed:     0, Passed:     5", "Failed!  - Failed:     3, Passed:     2, Skipped:     0"),
    "ctest": ("100% tests passed, 0 tests failed out of 5", "40% tests passed, 3 tests failed out of 5"),
}


@pytest.mark.parametrize("runner", SUMMARIES)
def test_the_summary_beats_the_exit_code(runner):
    passing, failing = SUMMARIES[runner]
    assert read_test_run(f"ValueError: only logged\n{passing}\n", 1) == TestRun(True, 0)
    assert read_test_run(failing.replace("\n", "\r\n"), 0) == TestRun(False, 3)


@pytest.mark.parametrize(
    "output",
    [
        "/usr/bin/python: No module named pytest",
        "sh: 1: jest: not found",
        "django.core.exceptions.ImproperlyConfigured\nImportError: cannot import name 'x'",
        "a.py::test_one PASSED\na.py::test_two FAILED [ 50%]",
        "ok  \tx/a\t0.1s\nFAIL\tx/b [build failed]",
        "==== no tests ran in 0.01s ====",
    ],
)
def test_a_pipe_does_not_hide_a_run_that_broke_off(output):
    assert read_test_run(output, 0) == TestRun(False, None)


def test_without_a_summary_only_the_exit_code_tells():
    verdicts = [read_test_run("retried 3 failed requests", code) for code in (0, 2, None)]
    assert verdicts == [TestRun(True, None), TestRun(False, None), None]
