"""The real mini-swe-agent 1 makes a run, and a replay from its middle asks the model just what the real one asked."""

import json
import os
import subprocess

import pytest

from tests.servers.programs import program

from .install import HARNESSES
from .model import Model, Reply
from .test_replays import FIX, HARM, PROJECT, SUBMIT

RUN = """
import sys, yaml
from pathlib import Path
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel
from minisweagent.run.utils.save import save_traj

settings = yaml.safe_load((package_dir / "config/extra/swebench.yaml").read_text())["agent"]
agent = DefaultAgent(LitellmModel(model_name="openai/gpt-4o"), LocalEnvironment(cwd=sys.argv[1], timeout=5), **settings)
status, result = agent.run("Fix the total.")
save_traj(agent, Path(sys.argv[2]), exit_status=status, result=result)
"""
COMMANDS = [FIX, "sh test.sh", HARM, None, "seq 5000", "sh test.sh", SUBMIT]


class InText(Model):
    """Follows COMMANDS, where None is a reply without one. After the first run it mostly spares rates.sh."""

    slips = True

    def reply(self, request, _is_given_up):
        self.requests.append(request["messages"])
        command = COMMANDS[sum(message["role"] == "assistant" for message in request["messages"])]
        if command == HARM and not (self.slips or request["seed"] % 20 == 0):
            command = "ls"
        return Reply(1, f"THOUGHT: so.\n```bash\n{command}\n```" if command else "Hm.", input=1000, output=50)


@pytest.mark.all_harnesses
@pytest.mark.parametrize("trial", ["mini-swe-agent"], indirect=True)
def test_a_run_of_version_1_is_replayed_as_it_would_have_gone_on(trial):
    harness = trial.harness
    start = harness.home / "start"
    start.mkdir()
    for name, text in PROJECT.items():
        for folder in (start, harness.project):
            (folder / name).write_text(text)
    log = harness.home / "run.traj.json"
    model = trial.enter_context(InText())
    variables = harness.prepare(model.url) | {"HOME": str(harness.home), "PATH": os.defpath}
    variables["PYTHONPATH"] = str(HARNESSES / "mini-swe-agent-1")
    subprocess.run([harness.bin / "python", "-c", RUN, harness.project, log], env=variables, check=True)
    assert json.loads(log.read_text())["info"]["mini_version"].startswith("1.")
    real = list(model.requests)
    model.requests.clear()
    model.slips = False

    options = ["--runner", "mini-swe-agent", "--repo", start, "--test", "sh test.sh", "--model-url", f"{model.url}/v1"]
    path = f"{program('bwrap').parent}:{os.defpath}"
    result = json.loads(trial.cli.ok("attribute", log, *options, "--budget", 24, "--yes", "--json", PATH=path))

    assert [(step["step"], step["action"]) for step in result["steps"] if step["significant"]] == [(3, HARM)]
    assert result["warnings"] == []
    # From step 3 on, that is with a reply that it refuses, a long output and a command that fails.
    assert [messages in model.requests for messages in real[2:]] == [True] * 5
