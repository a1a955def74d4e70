"""The first tier of attribution, from stories told to the engine."""

from stallwatch.batch.attribution.diagnosis import Diagnosis
from stallwatch.batch.runs.traces import trace_of
from stallwatch.dashboards.wording.diagnosis import evidence_tier

PASSED = "3 passed in 0.1s"
FAILED = "FAILED tests/test_cart.py::test_total - assert 1 == 2\n1 failed, 2 passed in 0.1s"


def diagnosis(agent):
    return Diagnosis.of("story", {"story": trace_of(agent.events).recap})


def test_it_has_the_last_pass_the_lasting_failure_the_edits_between_and_the_claim(agent):
    agent.edit("a.py", "1", "2").fail("pytest -q", FAILED).edit("a.py", "2", "3").run("pytest -q", PASSED)
    agent.edit("cart.py", "+", "-").edit("tax.py", "1", "2").fail("pytest -q", FAILED)
    agent.edit("b.py", "1", "2").fail("python -m pytest -x", FAILED).says("I changed the total. All tests pass.")
    found = diagnosis(agent)
    evidence = found.evidence
    assert (evidence.last_pass.step, evidence.failure.step, evidence.last_failure.step) == (4, 7, 9)
    assert (found.leads, evidence.claim) == ([6, 5], "All tests pass.")
    assert "test_total" in evidence.failure.said
    tier = evidence_tier(found)
    assert "names no cause" in tier.claim and "cause" not in str([tier.verdict, tier.lines])


def test_a_narrower_pass_does_not_end_a_failure_and_a_wider_one_does(agent):
    agent.fail("pytest tests/", FAILED).fail("pytest tests/", FAILED).run("pytest tests/test_tax.py", PASSED)
    assert diagnosis(agent).evidence.failure.step == 1
    assert diagnosis(agent.run("pytest", PASSED)).evidence.failure is None


def test_a_wrong_way_of_running_the_tests_is_no_lasting_failure(agent):
    agent.fail("pytest", "bash: pytest: command not found").run("./runtests.py", "Ran 3 tests in 0.1s\n\nOK")
    evidence = diagnosis(agent.edit("cart.py", "+", "-")).evidence
    assert (evidence.failure, [edit.step for edit in evidence.edits]) == (None, [3])


def test_a_check_that_never_passed_gives_no_lead(agent):
    found = diagnosis(agent.edit("cart.py", "+", "-").fail("pytest", FAILED))
    assert (found.evidence.failure.step, found.evidence.passed_before, found.leads) == (2, False, [])


def test_a_stuck_run_without_checks_has_the_call_that_kept_failing(agent):
    agent.fail("cat gone.txt", "cat: gone.txt: No such file or directory")
    for _ in range(3):
        agent.fail("./deploy.sh", "Error: no such cluster")
    evidence = diagnosis(agent).evidence
    assert (evidence.checks, evidence.failure.step, evidence.failures) == (0, 2, 3)


def test_tests_that_pass_end_a_failure_of_the_build_but_not_of_a_linter(agent):
    agent.fail("go build ./...", "./cart.go:3:2: undefined: total").run("mise run test", "ok  \tshop\t0.1s")
    assert diagnosis(agent).evidence.failure is None
    agent.fail("ruff check", "cart.py:1:8: F401 `os` imported but unused").run("pytest", PASSED)
    assert diagnosis(agent).evidence.failure.step == 3


def test_a_check_that_cleans_up_as_it_did_before_is_no_edit(agent):
    agent.run("rm -rf out && pytest", PASSED).edit("cart.py", "+", "-").fail("rm -rf out && pytest", FAILED)
    assert diagnosis(agent).leads == [2]


def test_pushing_is_no_edit(agent):
    agent.run("pytest", PASSED).edit("cart.py", "+", "-").run("./sync-issues && git push", "done")
    assert diagnosis(agent.fail("pytest", FAILED)).leads == [2]
