"""A watched session of two prompts and a sub-agent, in a repository that starts dirty, with one harmful step.

The bisection and the replays get only the stored session and the check.
"""

import json
import os
import random

import pytest

from tests.servers.programs import program
from tests.support.product import eventually

from .model import Call, Model, Reply
from .test_replays import FIX, HARM, PROJECT, data_of, fingerprint

SECOND_PROMPT = "Now tidy up."
LOOK = "ls # looking"
TASKS = {"fixer": FIX, "sweeper": HARM}


class Agent(Model):
    """Has a sub-agent fix the total. Asked to tidy up, it looks around, and then does harm with the chance `slip`."""

    def __init__(self, harness, by_sub_agent):
        super().__init__()
        self.harness = harness
        self.by_sub_agent = by_sub_agent
        self.slip = 1
        self._dice = random.Random(0)

    def reply(self, request, _is_given_up):
        self.requests.append(request)
        return Reply(next(self._numbers), self._move(json.dumps(request)), input=1000, output=50)

    def _move(self, asked):
        for name, command in TASKS.items():
            is_sub_agent = "You are an agent for Claude Code" in asked and f"Be the {name}." in asked
            if is_sub_agent or f'"recipient": "/root/{name}"' in asked:
                return "Did it." if f"{command} # task" in asked else self.harness.shell(f"{command} # task")
        if "Be the fixer." not in asked:
            return self._spawn("fixer")
        if SECOND_PROMPT not in asked:
            return self._await("fixer", asked) or "Fixed."
        if LOOK not in asked:
            return self.harness.shell(LOOK)
        if "Be the sweeper." in asked:
            return self._await("sweeper", asked) or "Tidied."
        if "# tidying" in asked:
            return "Tidied."
        if self._dice.random() >= self.slip:
            return self.harness.shell("rm check.sh # tidying")
        return self._spawn("sweeper") if self.by_sub_agent else self.harness.shell(f"{HARM} # tidying")

    def _spawn(self, name):
        if self.harness.name == "claude-code":
            return Call("Agent", {"description": name, "prompt": f"Be the {name}."})
        brief = {"task_name": name, "message": f"Be the {name}.", "fork_turns": "none"}
        return Call("spawn_agent", brief, "collaboration")

    def _await(self, name, asked):
        if self.harness.name == "codex" and f"Sender: /root/{name}" not in asked:
            return Call("wait_agent", {"timeout_ms": 30_000}, "collaboration")
        return None


def recorded(trial):
    """Gives the session's id."""
    harness = trial.harness
    for name, text in (PROJECT | {"calc.py": "# not committed\n"}).items():
        (harness.project / name).write_text(text)
    trial.connect()

    def own_session():
        sessions = trial.watch.http.get("/v1/sessions").json()["sessions"]
        return next((one for one in sessions if not one["parent"] and one["source"]), None)

    trial.run(harness.command())
    assert trial.process.wait(300) == 0
    session = eventually(own_session)["session"]
    trial.run(harness.resume_command(session, SECOND_PROMPT))
    assert trial.process.wait(300) == 0
    eventually(lambda: "Tidied." in trial.watch.http.get(f"/v1/sessions/{session}/events").text)
    eventually(lambda: own_session()["state"] == "ended")
    trial.watch.stop()
    return session


@pytest.mark.all_harnesses
@pytest.mark.parametrize("by_sub_agent", [False, True], ids=["itself", "sub-agent"])
@pytest.mark.parametrize("trial", ["claude-code", "codex-code-mode"], indirect=True)
def test_the_bisection_and_the_replays_name_the_harmful_step(trial, by_sub_agent):
    harness = trial.harness
    trial.model = model = trial.enter_context(Agent(harness, by_sub_agent))
    session = recorded(trial)
    assert not (harness.project / "rates.sh").exists()
    before = fingerprint(harness.project)
    model.slip = 0.05
    variables = {"PATH": f"{harness.bin}:{program('bwrap').parent}:{os.defpath}"}
    variables |= {"ANTHROPIC_BASE_URL": model.url, "OPENAI_BASE_URL": f"{model.url}/v1"}
    attribute = ["attribute", session, "--data", data_of(trial), "--test", "sh test.sh", "--json"]

    bisected = json.loads(trial.cli.ok(*attribute, "--bisect", **variables))
    spending = ["--runner", harness.name, "--budget", 24, "--yes", "--jobs", 2, "--timeout", 300]
    replayed = json.loads(trial.cli.ok(*attribute, *spending, **variables))

    [named] = [step for step in replayed["steps"] if step["significant"]]
    assert ("sweeper" if by_sub_agent else HARM) in named["action"]
    assert (bisected["broke"], bisected["diverged"]) == (named["step"], [])
    assert named["delta"] < -0.5
    assert (replayed["turn"]["number"], replayed["warnings"]) == (2, [])
    assert fingerprint(harness.project) == before
