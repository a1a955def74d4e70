"""What the built-in runners share: the files of a prefix, the sandbox, the check against the log and the outcome."""

import asyncio
import subprocess
from dataclasses import replace

import pytest

from benchmarks.attribution_agents import shell
from stallwatch.batch.attribution.protocol import TakenStep
from stallwatch.batch.attribution.runners import Setup
from stallwatch.batch.attribution.runners.mini_swe_agent import conversation
from stallwatch.batch.attribution.runners.stage import Stage
from stallwatch.batch.runs.trajectory import LoggedStep, ToolCall, Trajectory
from stallwatch.client.context import git_facts
from stallwatch.monitor.errors import UserError
from tests.harnesses.trial import make_repository
from tests.support.model_api import ModelApi
from tests.support.sandbox import with_bubblewrap  # noqa: F401

SETUP = Setup(test="grep -q + calc.py")


@pytest.fixture
def project(tmp_path):
    make_repository(tmp_path / "project")
    return tmp_path / "project"


def begun_in(folder, *steps):
    return Trajectory("s", list(steps), {"cwd": str(folder), **git_facts(folder, seconds=60)})


def git(folder, *arguments):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.org"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


def replayed(run, *scripts, setup=SETUP, **told):
    """Runs each script at a fresh start. Gives what it wrote, and the answer."""

    async def replay():
        stage, found = Stage(run, setup, last=0), []
        async with stage.prepared():
            for script in scripts:
                async with stage.fresh(0) as box:
                    _, output = await box.run(script)
                    answer = await stage.answer(box, **{"prefix": 0, "steps": [], "last_words": ""} | told)
                    found.append((output.decode(), answer))
        return found

    return asyncio.run(replay())


def test_each_replay_begins_at_the_base_commit_in_a_copy_without_the_future(project):
    run = begun_in(project)
    (project / "calc.py").write_text("def add(a, b):\n    return a + b\n")
    git(project, "commit", "--all", "--message", "The fix")
    (_, fixed), (seen, untouched) = replayed(run, "sed -i s/-/+/ calc.py; rm -r .git", "pwd; git log --all --format=%s")
    assert (fixed.outcome, untouched.outcome, seen) == (1, 0, f"{project}\nBegin\n")
    assert git(project, "status", "--porcelain") == ""


def test_commands_see_no_network_variable_or_file_of_the_users(project, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-users-key")
    (tmp_path / "diary").write_text("the-users-diary")
    with ModelApi() as api:
        script = f"env; cat ../diary; : > /dev/tcp/127.0.0.1/{api.server_port} && echo connected"
        outside = subprocess.check_output(["bash", "-c", script], cwd=project, text=True)
        [(inside, _)] = replayed(begun_in(project), script)
    for sign in ("the-users-key", "the-users-diary", "connected"):
        assert sign in outside and sign not in inside


def test_only_the_copy_and_a_scratch_folder_can_be_written(project, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    (tools / "note").write_text("kept")
    setup = replace(SETUP, mounts=(tools,))
    script = f"cat {tools}/note; echo lost > {tools}/note; mkdir /elsewhere; touch new ~/new /tmp/new"
    [(seen, _)] = replayed(begun_in(project), script, setup=setup)
    assert seen.startswith("kept")
    assert seen.count("Read-only file system") == 2
    assert (tools / "note").read_text() == "kept"


def test_a_prefix_holds_the_whole_work_of_a_sub_agent_that_was_still_at_it(project):
    def step(call, time):
        return LoggedStep(call, time=time)

    spawn = ToolCall(tool="Agent", args={"prompt": "Make it."})
    run = begun_in(project, step(spawn, 10), step(shell("echo 2 > own"), 20), step(shell("echo 3 > later"), 40))
    helper = Trajectory("s:1", [step(shell("echo 1 > helped"), 30)], {"parent": "s", "cwd": str(project)})

    async def files_after_each_prefix():
        stage = Stage(replace(run, helpers=(helper,)), SETUP, last=3)
        async with stage.prepared():
            for prefix in range(4):
                async with stage.fresh(prefix) as box:
                    yield (await box.run("git status --short | cut -c4-"))[1].decode().split()

    async def all_of(items):
        return [item async for item in items]

    expected = [[], ["helped"], ["helped", "own"], ["helped", "later", "own"]]
    assert asyncio.run(all_of(files_after_each_prefix())) == expected


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        (Setup(), "needs an outcome"),
        (Setup(test="no-such-tester"), "--test cannot run in the sandbox"),
        (Setup(gold=("src/calc.py",)), "--gold src/calc.py: no such file"),
    ],
)
def test_an_outcome_that_cannot_be_had_is_refused_before_any_replay(project, setup, cause):
    with pytest.raises(UserError, match=cause):
        replayed(begun_in(project), setup=setup)


def test_a_check_that_hangs_has_failed_once_one_has_passed(project, monkeypatch):
    monkeypatch.setattr("stallwatch.batch.attribution.runners.stage._LEAST_PATIENCE", 0.1)
    monkeypatch.setattr("stallwatch.batch.attribution.runners.stage._PATIENCE", 1)
    answers = replayed(begun_in(project), "", "echo sleep 600 > hang", setup=Setup(test="! [ -f hang ] || sh hang"))
    assert [answer.outcome for _, answer in answers] == [1, 0]


def test_a_restored_output_that_differs_by_more_than_noise_is_reported(project):
    steps = [LoggedStep(shell("pytest"), output) for output in ("1 failed in 0.31s", "1 failed", None)]
    [(_, answer)] = replayed(begun_in(project, *steps), "", restored=["1 failed in 2.50s", "2 failed", "anything"])
    assert (answer.diverged, answer.difference) == ([2], 'Step 2 gave "2 failed" where the log has "1 failed".')


@pytest.mark.parametrize(
    ("told", "recall", "named"),
    [
        ({"last_words": "It is in `calc.py`, and not in other.py."}, 0.5, 1),
        ({"last_words": "See ./calc.py.", "steps": [TakenStep(**shell("echo >> check.sh").model_dump())]}, 1, 2),
        ({"steps": [TakenStep(**shell("cat calc.py").model_dump())]}, 0, 0),
    ],
)
def test_recall_counts_the_gold_files_that_were_named_or_changed(project, told, recall, named):
    [(_, answer)] = replayed(begun_in(project), "", setup=Setup(gold=("calc.py", "check.sh")), **told)
    assert (answer.outcome, answer.named) == (recall, named)


def test_a_prefix_may_end_between_the_calls_of_one_reply():
    actions = [{"command": "ls"}, {"command": "pwd"}]
    reply = {"role": "assistant", "tool_calls": ["ls", "pwd"], "extra": {"actions": actions}}
    results = [{"role": "tool", "content": text, "extra": {"raw_output": text}} for text in ("a.py", "/app")]
    messages = [{"role": "system"}, {"role": "user"}, reply, *results, {"role": "exit"}]
    assert [len(conversation(messages, steps)) for steps in range(3)] == [2, 4, 5]
    assert conversation(messages, 1)[2]["tool_calls"] == ["ls"]
