"""From an empty HOME to a first notification."""

import os
import sys
from pathlib import Path

import pytest

from tests.harnesses.install import NODE
from tests.harnesses.model import Refusal
from tests.support.product import eventually


def provide(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.mark.all_harnesses
@pytest.mark.timeout(600)  # it waits out the default minute twice
@pytest.mark.parametrize("trial", ["claude-code"], indirect=True)
def test_two_commands_bring_a_notification_that_a_restart_neither_loses_nor_repeats(trial, cli, tmp_path):
    programs, desktop = tmp_path / "bin", tmp_path / "desktop"
    programs.mkdir()
    desktop.touch()
    provide(programs, "systemctl", f'exec {sys.executable} -P {Path(__file__).with_name("systemctl.py")} "$@"')
    provide(programs, "notify-send", f'echo "$@" >> {desktop}')
    cli.variables = {"HOME": str(cli.home), "PATH": str(programs)}

    cli.ok("connect", "claude-code")
    trial.callback(cli.ok, "service", "uninstall")
    print(cli("service", "install").stderr)

    trial.harness.asks_permission = True
    shell = {"HOME": str(cli.home), "PATH": f"{NODE / 'bin'}:{os.defpath}", "LANG": "C.UTF-8"}
    trial.variables = trial.harness.prepare(trial.model.url) | shell
    terminal = trial.open_terminal(trial.harness.interactive_command())
    trial.model.play(trial.harness.shell("touch made"), Refusal(400, "Your credit balance is too low."))
    terminal.type("Make a file.")
    terminal.shows("Do you want to proceed?")
    cli.ok("service", "install")  # a restart, while the minute runs
    eventually(desktop.read_text, seconds=120)
    cli.ok("service", "install")
    eventually(lambda: cli("service", "status").returncode == 0)
    [session] = cli.lines("sessions", "--json")
    assert session["open_alerts"] == ["blocked"]

    terminal.press("Enter")
    eventually(lambda: "empty balance" in desktop.read_text(), seconds=120)
    print(shown := desktop.read_text())
    assert shown.count("It waits for permission to run `touch made`.") == 1
    assert shown.count(f"http://127.0.0.1:7447/sessions/{session['session']}") == 2
