"""`stallwatch run` around the real harnesses."""

import os
from pathlib import Path

import pytest

WITH_HOOKS = ["claude-code", "codex", "gemini-cli", "opencode"]
SETTINGS_FILES = ("settings.json", "hooks.json", "config.toml", "stallwatch.js")


def plain(command):
    """As a user writes it, who has trusted no hook."""
    return [word for word in command if word != "--dangerously-bypass-hook-trust"]


def settings_in(home):
    files = (Path(folder, name) for folder, _, names in os.walk(home) for name in names if name in SETTINGS_FILES)
    return {file: file.read_bytes() for file in files}


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.all_harnesses
@pytest.mark.parametrize("trial", WITH_HOOKS, indirect=True)
def test_a_connected_harness_in_a_script_reports_once_and_keeps_its_settings_and_status(trial):
    harness = trial.harness
    under_run = trial.supervise()
    trial.cli.ok("connect", harness.name, "--to", trial.watch.url, "--tag", "team=search")
    before = settings_in(trial.cli.home)
    trial.model.play(harness.read("calc.py"), harness.shell("sh check.sh"), harness.last_move)
    program, *arguments = harness.command()
    trial.variables["PATH"] += f":{program.parent}"
    trial.run([*under_run, "sh", "-c", '"$@" && exit 7', "sh", program.name, *arguments])

    assert trial.process.wait(120) == 7
    record = trial.only_record()
    assert (record["steps"], record["state"], record["tags"]["team"]) == (2, "ended", "search")
    assert {name: record["tokens"][name] for name in trial.model.tokens} == trial.model.tokens
    prompts = [event for event in trial.events() if event.origin == "hook" and event.type == "message"]
    assert len(prompts) == 1
    assert f"Session {record['session']}: 2 steps" in trial.said()
    assert settings_in(trial.cli.home) == before
    assert list((trial.cli.home / ".local/share/stallwatch/runs").iterdir()) == []


@pytest.mark.all_harnesses
@pytest.mark.parametrize("trial", WITH_HOOKS, indirect=True)
def test_a_stop_ends_the_agent_in_a_command_that_hangs(trial):
    harness = trial.harness
    under_run = trial.supervise()
    hang = "(setsid sh -c 'trap \"\" TERM; echo $$ >> ids; sleep 600' >/dev/null 2>&1 &); echo $$ >> ids; sleep 600"
    trial.model.play(harness.shell(hang))
    trial.run([*under_run, *plain(harness.command())])
    ids = harness.project / "ids"
    trial.while_running(lambda: ids.exists() and len(ids.read_text().split()) == 2)

    session = trial.while_running(trial.only_record)["session"]
    trial.cli.ok("stop", session, "--to", trial.watch.url)
    assert trial.process.wait(60) == 3
    assert not any(map(is_alive, ids.read_text().split()))
    record = trial.only_record()
    assert (record["state"], record["signals"][0]["state"]) == ("ended", "obeyed")
    assert "Stopped at step 1, by a person" in trial.said()
