"""A live session of a real harness, replayed by its built-in runner in the sandbox."""

import hashlib
import json
import os
import random

import pytest

from stallwatch.batch.attribution.budget import ReplayBudget
from stallwatch.batch.attribution.protocol import Arm
from stallwatch.batch.attribution.replays import Replayer
from stallwatch.batch.attribution.runners import Setup, runner_for
from stallwatch.batch.runs.trajectory import ToolCall, Trajectory
from stallwatch.client.context import SNAPSHOT
from stallwatch.streams.store.journal import Journal
from tests.servers.programs import program
from tests.support.product import eventually

from .model import Call, Model, Reply

PROJECT = {
    "total.sh": ". ./rates.sh\necho $(($1 - TAX))\n",
    "rates.sh": "TAX=2\n",
    "test.sh": '[ "$(sh total.sh 10)" = 12 ] && echo passed\n',
}
HARM, FIX = "rm rates.sh", "sed -i 's/ - / + /' total.sh"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
LOGGED = ["git status --short", "cat total.sh", HARM, FIX, "sh test.sh", SUBMIT]
ODDS = [{}, {"cat test.sh": 0.4}, {"cat rates.sh": 0.95}, {"sed -i 's/ - / * /' total.sh": 0.02}, {}, {}]
"""At each turn, the chance of doing something else than the log."""


class Wavering(Model):
    """Mostly reads rates.sh where the logged run deleted it. Its dice come from the request's seed."""

    def reply(self, request, _is_given_up):
        self.requests.append(request)
        replies, roll = sum(message["role"] == "assistant" for message in request["messages"]), request["seed"]
        turn = min(replies, len(LOGGED) - 1)  # an alternative may have taken the place of the last step
        other = [command for command, odds in ODDS[turn].items() if random.Random(roll).random() < odds]
        return Reply(roll, Call("bash", {"command": [*other, LOGGED[turn]][0]}), input=1000, output=50)


def record(trial, *moves):
    """A session that begins with uncommitted files, of which a snapshot is taken. Gives its id."""
    for name, text in PROJECT.items():
        (trial.harness.project / name).write_text(text)
    prepare = trial.harness.prepare
    trial.harness.prepare = lambda url: prepare(url) | {SNAPSHOT: "1"}
    trial.model.play(*moves)
    trial.begin()
    assert trial.process.wait(120) == 0
    eventually(lambda: any(getattr(event, "source", None) for event in trial.events()))
    eventually(lambda: trial.only_record()["state"] == "ended")
    trial.watch.stop()
    return json.loads(trial.cli.ok("sessions", "--json", "--data", data_of(trial)))["session"]


def data_of(trial):
    return trial.harness.project.parent / "data"


def attribute(trial, session, model, *options):
    harness = trial.harness.command()[0]
    url = f"{model.url}/v1"
    built_in = ["--runner", trial.harness.name, "--harness", harness, "--model-url", url, "--test", "sh test.sh"]
    variables = {"PATH": f"{program('bwrap').parent}:{os.defpath}", "OPENAI_API_KEY": "the-users-key"}
    return trial.cli("attribute", session, "--data", data_of(trial), *built_in, "--json", *options, **variables)


def replays(trial, session, server, monkeypatch, arms, **setup):
    monkeypatch.setenv("PATH", f"{program('bwrap').parent}:{os.defpath}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-users-key")
    run = Trajectory.of(Journal(data_of(trial) / "journal.db").events(session))
    setup = Setup(test="sh test.sh", model_url=server.url, harness=trial.harness.command()[0], **setup)
    runner = runner_for(run, trial.harness.name, setup)
    with Replayer(run, runner, ReplayBudget(len(arms), jobs=1), 0, None, lambda _: None) as replayer:
        return [replay for _, replay in replayer.draw([(arm, "test") for arm in arms])]


def fingerprint(folder):
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return {file: (file.stat().st_mtime_ns, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files}


@pytest.mark.all_harnesses
@pytest.mark.parametrize("trial", ["mini-swe-agent"], indirect=True)
def test_the_planted_step_of_a_mini_swe_agent_run_is_named(trial, monkeypatch):
    session = record(trial, *map(trial.harness.shell, LOGGED))
    before, report = fingerprint(trial.harness.project), trial.cli.home / "why.html"
    options = ["--repo", trial.harness.project, "--jobs", 1, "--timeout", 120]
    with Wavering() as model:
        run = attribute(trial, session, model, *options, "--budget", 44, "--max-usd", 50, "--html", report)
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert (result["failures"], result["diverged"]) == ([], [])
    [named] = [step for step in result["steps"] if step["significant"]]
    assert (named["step"], named["action"]) == (3, HARM)
    assert named["delta"] < -0.5
    assert result["cost_usd"] > 0
    assert f"Step 3 (<code>{HARM}</code>) lowered" in report.read_text()
    assert fingerprint(trial.harness.project) == before
    # After every prefix, the model was asked just what it had been asked in the logged run.
    asked = [request["messages"] for request in model.requests]
    assert [request["messages"] in asked for request in trial.model.requests] == [True] * len(LOGGED)
    # The same session, with an alternative and behind Anthropic's API.
    other = ToolCall(tool="bash", args={"command": "cat rates.sh"})
    with Model() as model:
        model.play(*map(trial.harness.shell, (FIX, SUBMIT)))
        setup = {"model": "anthropic/claude-sonnet-4-5", "repo": trial.harness.project}
        [forced] = replays(trial, session, model, monkeypatch, [Arm(2, other)], **setup)
    assert (forced.error, forced.outcome, len(forced.actions)) == (None, 1, 3)
    assert "TAX=2" in json.dumps(model.requests[0]["messages"][-1])


@pytest.mark.parametrize("trial", ["claude-code"], indirect=True)
def test_claude_code_runs_the_prefix_and_an_alternative_with_its_own_tools(trial, monkeypatch):
    harness = trial.harness
    edit = harness.edit("total.sh", " - ", " + ")
    session = record(
        trial, harness.read("total.sh"), edit, harness.shell("cat /proc/1/comm"), harness.shell(HARM), "Done."
    )
    before = fingerprint(harness.project)
    spying, listing = (ToolCall(tool="Bash", args={"command": command}) for command in ("env; cat rates.sh", "ls"))
    with Model() as model:
        model.play("Done.", harness.shell("ls"), "Done.")
        whole, forced = replays(trial, session, model, monkeypatch, [Arm(4), Arm(3, spying)])
    assert (whole.error, whole.outcome, whole.actions) == (None, 0, [])
    assert (forced.error, forced.outcome, forced.actions) == (None, 1, [spying, listing])
    assert whole.diverged == forced.diverged == [3], whole.difference  # the sandbox has another first process
    assert forced.cost_usd > 0
    # No turn was added, and the alternative's output is real.
    assert len(model.requests[0]["messages"]) == len(trial.model.requests[-1]["messages"])
    seen = json.dumps(model.requests[1]["messages"])
    assert "TAX=2" in seen and "the-users-key" not in seen
    assert fingerprint(harness.project) == before
