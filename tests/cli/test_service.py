"""`service`, with stand-ins for the managers' commands, and the settings file that it shares with all commands."""

import json
import plistlib
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from stallwatch.cli import service
from stallwatch.service import setup
from stallwatch.service.launchd import Launchd
from stallwatch.service.manager import Job
from stallwatch.service.systemd import Systemd
from tests.support.receiver import Receiver
from tests.support.transcript import stuck

UNIT = ".config/systemd/user/stallwatch.service"
SETTINGS = ".config/stallwatch/config.toml"
HOOK = "https://hooks.example.org/T0/secret"
NEW_HOOKS = [
    ("claude-code", ".claude/settings.json", "StopFailure"),
    ("gemini-cli", ".gemini/settings.json", "Notification"),
]


@pytest.fixture
def machine(inline, tmp_path, monkeypatch):
    """Runs `service` where each manager's command only notes its call. A receiver stands for the running monitor."""
    monkeypatch.setattr(service, "START_SECONDS", 0)
    programs = tmp_path / "bin"
    programs.mkdir()

    def provide(name, script=""):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/calls\n{script}\n')
        (programs / name).chmod(0o755)

    def run(*arguments, **options):
        run = inline("service", *arguments, PATH=str(programs), **{"STALLWATCH_PORT": str(port)} | options)
        return run.output

    for name in ("systemctl", "loginctl"):
        provide(name)
    run.provide = provide
    run.calls = lambda: (tmp_path / "calls").read_text().splitlines()
    with Receiver() as monitor:
        port = monitor.up().server_port
        yield run


def test_install_status_and_uninstall(machine, tmp_path):
    assert "not installed" in machine("status", status=2)
    assert "It notifies by: webhook." in machine("install", "--notify", HOOK, STALLWATCH_SESSION_TASK="mine")
    unit = (tmp_path / UNIT).read_text()
    assert f"ExecStart={sys.executable} -P -m stallwatch watch\n" in unit and f"STALLWATCH_DATA={tmp_path}\n" in unit
    assert "secret" not in unit and "SESSION" not in unit
    assert tomllib.loads((tmp_path / SETTINGS).read_text()) == {"notify": [HOOK]}
    assert {(tmp_path / file).stat().st_mode & 0o777 for file in (UNIT, SETTINGS)} == {0o600}
    assert machine.calls()[1:3] == [f"systemctl --user {verb} stallwatch.service" for verb in ("enable", "restart")]
    assert "answers at" in machine("status")
    machine("uninstall")
    assert "systemctl --user disable --now stallwatch.service" in machine.calls() and not (tmp_path / UNIT).exists()
    assert "was not installed" in machine("uninstall")


def test_it_notifies_on_the_desktop_if_there_is_one_and_says_so_if_not(machine, tmp_path):
    assert "It notifies no one" in machine("install")
    machine.provide("notify-send")
    assert "It notifies by: desktop." in machine("install")
    (tmp_path / SETTINGS).write_text("notify = []\n")
    assert "It notifies no one" in machine("install")


def test_the_rest_of_the_settings_file_stays(machine, tmp_path):
    (tmp_path / SETTINGS).parent.mkdir(parents=True)
    (tmp_path / SETTINGS).write_text('# Mine.\nnotify = "desktop"\n[budget]\nusd = 5  # a day\n')
    machine("install", "--notify", HOOK, "--control", "nudge")
    expected = f'control = "nudge"\n# Mine.\nnotify = ["{HOOK}"]\n[budget]\nusd = 5  # a day\n'
    assert (tmp_path / SETTINGS).read_text() == expected
    (tmp_path / SETTINGS).write_text(spread := 'notify = [\n  "desktop",\n]\n')
    assert "change it there" in machine("install", "--notify", HOOK, status=2)
    assert (tmp_path / SETTINGS).read_text() == spread


def test_what_cannot_work_is_said_and_is_no_success(machine, tmp_path):
    assert "number 1 is not" in machine("install", "--notify", "nowhere", status=2)
    assert not (tmp_path / UNIT).exists()
    machine.provide("systemctl", 'test "$2" != is-active')
    assert "does not stay up" in machine("install", status=2)
    assert "does not run" in machine("status", status=2)
    machine.provide("systemctl", "echo Failed to connect to bus >&2; exit 1")
    assert "Failed to connect to bus." in machine("install", status=2)


def test_on_macos_it_is_a_launch_agent(machine, tmp_path, monkeypatch):
    monkeypatch.setattr(setup, "own_manager", Launchd)
    machine.provide("launchctl", 'test "$1" = print && echo "state = running"; test "$1" != bootout')
    (tmp_path / "my <logs>").mkdir()
    machine("install", "my <logs>")
    [file] = (tmp_path / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(file.read_bytes())
    assert agent["ProgramArguments"][-2:] == ["watch", str(tmp_path / "my <logs>")]
    assert agent["KeepAlive"] and agent["RunAtLoad"] and file.name == f"{agent['Label']}.plist"
    assert [call.split()[1] for call in machine.calls()[:3]] == ["bootout", "enable", "bootstrap"]
    machine("uninstall")
    assert not file.exists()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_reads_awkward_words_back_as_they_were(tmp_path):
    awkward = 'a "b" 100%h \\n; c'
    unit = tmp_path / "stallwatch.service"
    unit.write_text(Systemd().describe(Job(["/bin/sh", "$HOME", awkward], {"NAME": awkward}, Path())))
    variables = {"SYSTEMD_LOG_LEVEL": "debug", "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    command = [shutil.which("systemd-analyze"), "--user", "verify", "--man=no", unit]
    read = subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout
    assert f"Environment: NAME={awkward}\n" in read
    assert r'/bin/sh "\$\$HOME" "a \"b\" 100%h \\n; c"' in read


def test_the_usual_settings_file_is_read_unless_another_is_named(inline, tmp_path):
    stuck().write(tmp_path / "log.jsonl")
    (tmp_path / SETTINGS).parent.mkdir(parents=True)
    (tmp_path / SETTINGS).write_text('[exempt]\ncommands = ["pytest"]\n')
    (tmp_path / "other.toml").touch()
    assert inline.json("scan", "log.jsonl")["alerts"] == []
    assert inline.json("scan", "log.jsonl", "--config", "other.toml")["alerts"] != []
    (tmp_path / SETTINGS).write_text("blocked_after = -1\n")
    assert str(tmp_path / SETTINGS) in inline("scan", "log.jsonl", status=2).output


@pytest.mark.parametrize(("harness", "file", "hook"), NEW_HOOKS)
def test_doctor_tells_who_connected_before_blocked_to_connect_again(inline, tmp_path, harness, file, hook):
    options = {"PATH": str(tmp_path), "CLAUDE_CONFIG_DIR": None, "GEMINI_CLI_HOME": None}
    with Receiver() as monitor:
        inline("connect", harness, "--to", monitor.up().url, **options)
        settings = json.loads((tmp_path / file).read_text())
        del settings["hooks"][hook]
        (tmp_path / file).write_text(json.dumps(settings))
        assert (
            f"`blocked` may be missed; run `stallwatch connect {harness}`"
            in inline("doctor", status=2, **options).stdout
        )
        inline("connect", harness, **options)
    assert hook in json.loads((tmp_path / file).read_text())["hooks"]
