"""The commit, the image and the check of a benchmark's run come from its task's files."""

import json
from dataclasses import replace
from pathlib import PurePath

import pytest

from stallwatch.batch.attribution.runners import Setup
from stallwatch.batch.attribution.runners.check import Check
from stallwatch.batch.attribution.runners.tasks import with_task
from stallwatch.batch.attribution.runners.tasks.swe_bench_grades import is_resolved
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError
from tests.support.benchmarks import harbor_trial
from tests.support.sandbox import in_box, with_bubblewrap, write_files  # noqa: F401

INSTANCE = "shop__shop-12"
BASE = "1234567890" * 4
PUBLISHED = "docker.io/swebench/sweb.eval.x86_64.shop_1776_shop-12:latest"
TESTS = {"FAIL_TO_PASS": ["t.py::test_sum"], "PASS_TO_PASS": ["t.py::test_old"]}
EVAL = f"""#!/bin/bash
set -uxo pipefail
cd /testbed
git checkout {BASE} t.py
: '>>>>> Start Test Output'
echo "$(grep -q + calc.py && echo PASSED || echo FAILED) t.py::test_sum"
echo PASSED t.py::test_old; echo FAILED t.py::test_online; false
: '>>>>> End Test Output'
true
"""
HARBOR_TASK = {
    "task.toml": '[verifier.env]\nWANTED = "${WANTED:-+}"\n',
    "environment/Dockerfile": "FROM base\nWORKDIR /app\n",
    "tests/test.sh": '#!/bin/sh\ngrep -q "$WANTED" /app/calc.py && echo 0.75 > /logs/verifier/reward.txt\n',
}


def run_of(source, task=INSTANCE, **facts):
    return Trajectory("s", [], {"source": str(source), "task": task, **facts})


def outcome(setup, folder, script):
    """In bubblewrap, which stands in for the image. The agent saw the files elsewhere than the task has them."""
    setup = replace(setup, image=None)

    async def work(box):
        assert await box.run(script) == (0, b"")
        return (await Check(setup, folder).run(box)).outcome

    return in_box(setup, write_files(folder, {"calc.py": "a - b"}), work)


@pytest.mark.parametrize("layout", ["task repository", "evaluation", "data set"])
def test_an_instance_is_graded_by_the_tests_that_it_lists(tmp_path, layout):
    given = None
    if layout == "task repository":
        files = {"eval.sh": EVAL, "task.yaml": f"base_commit: {BASE}", "tests.json": json.dumps(TESTS)}
        write_files(tmp_path / "tasks" / INSTANCE, files)
    elif layout == "evaluation":
        statuses = {kind: {"success": [], "failure": names} for kind, names in TESTS.items()}
        files = {"eval.sh": EVAL, "report.json": json.dumps({INSTANCE: {"tests_status": statuses}})}
        write_files(tmp_path / "logs/run_evaluation/night/model" / INSTANCE, files)
    else:
        row = {"instance_id": INSTANCE, "eval_script": EVAL} | {kind: json.dumps(TESTS[kind]) for kind in TESTS}
        given = write_files(tmp_path, {"set.jsonl": f"{{}}\n{json.dumps(row)}\n"}) / "set.jsonl"
    run = run_of(tmp_path / "runs" / INSTANCE / "run.traj.json")
    setup = with_task(run, Setup(task=given))
    assert (setup.image, setup.commit) == (PUBLISHED, None)
    assert with_task(run, Setup(task=given, repo=tmp_path)).commit == BASE
    assert [outcome(setup, tmp_path / "files", script) for script in ("true", "echo + > calc.py")] == [0, 1]


@pytest.mark.parametrize(
    ("name", "passing", "failing"),
    [
        ("t.py::test_a[x", "PASSED t.py::test_a[x y]", "FAILED t.py::test_a[x y] - assert 0"),
        ("t.py::test_a", "t.py::test_a \x1b[32mPASSED\x1b[0m     [ 50%]", "t.py::test_a SKIPPED [ 50%]"),
        ("test_a (m.C)", "test_a (m.C) ... a warning\nok", "test_a (m.C) ... a warning\nFAIL"),
        ("It adds.", "test_a (m.C)\nIt adds. ... ok", "test_a (m.C)\nIt adds. ... ERROR"),
        ("test_a", "test_a ok                  [FAIL]", "test_a F"),
    ],
)
def test_each_runners_verdicts_are_read(name, passing, failing):
    assert is_resolved(f"{passing}\n>>>>> Status 1", [name], [])
    assert not is_resolved(f"{failing}\n>>>>> Status 0", [name], [])


def test_without_verdicts_the_exit_status_decides_unless_the_runner_would_have_named_them():
    assert [is_resolved(f">>>>> Status {status}", ["adds two numbers"], []) for status in (0, 1)] == [True, False]
    assert not is_resolved(">>>>> Status 0", ["t.py::test_a"], [])


def test_a_harbor_trial_leads_to_its_task_whose_tests_the_agent_neither_sees_nor_forges(tmp_path):
    task = write_files(tmp_path / "tasks/sum", HARBOR_TASK)
    run = run_of(harbor_trial(tmp_path / "jobs/night", "sum", 0) / "agent/trajectory.json", "sum")
    setup = with_task(run, Setup())
    assert (setup.benchmark.context, setup.benchmark.top) == (task / "environment", PurePath("/app"))
    forging = "ls /tests; echo 1 > /logs/verifier/reward.txt; echo true > /tests/test.sh"
    assert [outcome(setup, tmp_path / "files", script) for script in (forging, "echo + > calc.py")] == [0, 0.75]
    (task / "environment/Dockerfile").write_text("FROM other\n")
    assert with_task(run, Setup()).image != setup.image


def test_what_the_user_gives_wins_and_other_sessions_have_no_task(tmp_path):
    log = {"info": {"config": {"environment": {"image": "shop:1"}}}}
    run = run_of(write_files(tmp_path, {"run.json": json.dumps(log)}) / "run.json", harness="mini-swe-agent")
    assert with_task(run, Setup(test="make")).image == "shop:1"
    assert with_task(run, Setup(test="make", image="mine")).image == "mine"
    assert with_task(run, Setup(test="make", repo=tmp_path)).image is None
    assert with_task(Trajectory("s", []), Setup(test="make")) == Setup(test="make")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no Harbor task or SWE-bench instance for shop__shop-12"),
        ({"task.toml": "[verifier"}, "task.toml cannot be read"),
        ({"task.toml": "[[steps]]\nname = 'one'"}, "a task of several steps"),
        ({"task.toml": "", "environment/docker-compose.yaml": ""}, "a single container"),
        ({"eval.sh": "", "tests.json": '{"FAIL_TO_PASS": 3}'}, "tests.json: .*FAIL_TO_PASS"),
    ],
)
def test_a_task_that_cannot_be_used_is_refused_with_its_cause(tmp_path, files, cause):
    with pytest.raises(UserError, match=cause):
        with_task(run_of("run.json"), Setup(task=write_files(tmp_path, files)))
