"""Replays of mini-swe-agent 1. tests/harnesses holds its requests to those of the real one."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from benchmarks.attribution_agents import shell
from stallwatch.batch.attribution.protocol import Bill, ReplayFailed, ReplayRequest
from stallwatch.batch.attribution.runners import Setup, runner_for, why_not_replayable
from stallwatch.batch.models import AccountError
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.readers.log import LogReader
from tests.support.model_api import ACCOUNT_FAULTS, KEY, ModelApi, Refusal
from tests.support.sandbox import with_bubblewrap, write_files  # noqa: F401

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
AGENT = {
    "action_observation_template": "<returncode>{{output.returncode}}</returncode>\n"
    "<output>\n{{output.output}}</output>",
    "format_error_template": "One action, not {{actions|length}}.",
    "timeout_template": "{{action['action']}} took too long.",
    "step_limit": 7,
}


def fenced(command):
    return f"THOUGHT: so.\n```bash\n{command}\n```"


def observed(output):
    return f"<returncode>0</returncode>\n<output>\n{output}</output>"


TEXTS = ["Fix it.", fenced("cat calc.py"), observed("a - b\n"), "No command.", "One action, not 0."]
TEXTS += [fenced("echo 'a * b' > calc.py"), observed(""), fenced(SUBMIT), ""]
MESSAGES = [{"role": "system", "content": "You have a shell."}]
MESSAGES += [{"role": "assistant" if place % 2 else "user", "content": text} for place, text in enumerate(TEXTS)]


def logged(folder, messages=MESSAGES, agent=AGENT):
    model = {"model_name": "gpt-4o", "model_kwargs": {"temperature": 0.5, "api_base": "http://elsewhere.invalid"}}
    config = {"agent": agent, "model": model, "environment": {"cwd": "/testbed", "env": {"PAGER": "cat"}}}
    log = {"info": {"model_stats": {}, "exit_status": "Submitted", "config": config}, "messages": messages}
    file = write_files(folder, {"run.traj.json": json.dumps(log)}) / "run.traj.json"
    reader = LogReader(str(file), Intake(b""))
    return Trajectory.of([*reader.feed(file.read_bytes(), datetime.now(UTC)), *reader.finish(datetime.now(UTC))])


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with ModelApi(lambda _: fenced(SUBMIT)) as api:
        yield api


def replayed(folder, api, request, model=None, agent=AGENT):
    repository = write_files(folder / "project", {"calc.py": "a - b\n"})
    setup = Setup(repo=repository, test="grep -q + calc.py", model=model, model_url=api.url)

    async def replay():
        async with runner_for(logged(folder, agent=agent), "mini-swe-agent", setup).jobs(1) as [job]:
            return await job(request)

    return asyncio.run(replay())


def test_the_model_gets_the_logged_messages_and_then_the_logs_own_wording(tmp_path, api):
    api.play(Refusal(429, headers={"retry-after": "0"}), "Hm.", fenced("cat calc.py; echo $PAGER + > calc.py"))
    request = ReplayRequest(2, None, 0)
    result = replayed(tmp_path, api, request)
    assert (result.outcome, result.diverged, len(result.steps)) == (1, [], 2)
    first, *_, last = (question.body for question in api.questions)
    assert (first["messages"], first["temperature"], "api_base" in first) == (MESSAGES[:8], 0.5, False)
    assert [message["content"] for message in last["messages"][9::2]] == ["One action, not 0.", observed("a * b\n")]
    assert request.bill.usd > 0


def test_a_forced_action_is_really_run_behind_either_api(tmp_path, api):
    result = replayed(tmp_path, api, ReplayRequest(1, shell("echo + | tee calc.py"), 0), "anthropic/claude-sonnet-4-5")
    assert (result.outcome, api.questions[0].system) == (1, "You have a shell.")
    assert api.questions[0].prompt[0]["text"] == observed("+\n")


def test_a_run_that_has_submitted_is_only_checked_and_one_that_never_does_meets_its_limit(tmp_path, api):
    assert (replayed(tmp_path, api, ReplayRequest(3, None, 0)).outcome, api.questions) == (0, [])
    api.answer = lambda _: fenced("true")
    assert len(replayed(tmp_path, api, ReplayRequest(1, None, 0)).steps) == 6


def test_a_parameter_that_the_model_refuses_is_dropped(tmp_path, api):
    api.play(Refusal(400, "Unsupported parameter: 'temperature'"))
    replayed(tmp_path, api, ReplayRequest(0, None, 0))
    assert ["temperature" in question.body for question in api.questions] == [True, False]


def test_the_cap_and_an_empty_balance_end_a_replay(tmp_path, api):
    with pytest.raises(ReplayFailed, match="could have passed the cap"):
        replayed(tmp_path, api, ReplayRequest(0, None, 0, Bill(max_usd=0.001)))
    api.play(ACCOUNT_FAULTS["openai-quota"][0])
    with pytest.raises(AccountError):
        replayed(tmp_path, api, ReplayRequest(0, None, 0))
    assert len(api.questions) == 1


def test_a_template_from_the_log_cannot_reach_into_python(tmp_path, api):
    with pytest.raises(ReplayFailed, match="a template of the trajectory cannot be used"):
        replayed(
            tmp_path, api, ReplayRequest(1, None, 0), agent={"action_observation_template": "{{ output.__class__ }}"}
        )


def test_a_fork_with_tools_of_its_own_is_not_replayable(tmp_path):
    call = {"role": "assistant", "content": '```tool\n{"name": "read_file", "args": {}}\n```'}
    assert why_not_replayable(logged(tmp_path)) is None
    run = logged(tmp_path, [*MESSAGES[:2], call, MESSAGES[3]])
    assert why_not_replayable(run) == "it used tools that mini-swe-agent does not have"
    assert "`action_regex` of its own" in why_not_replayable(logged(tmp_path, agent={"action_regex": "(a+)+$"}))
