import subprocess
import sys
from typing import get_args

import click
import pytest

from stallwatch.cli import main
from stallwatch.monitor.record import AlertKind
from tests.cli import reference


def below(group, *path):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield " ".join((*path, name)), command
        if isinstance(command, click.Group):
            yield from below(command, *path, name)


COMMANDS = dict(below(main))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(name):
    command = COMMANDS[name]
    assert f"stallwatch {name}" in command.help
    assert [option.name for option in command.params if isinstance(option, click.Option) and not option.help] == []


def test_the_reference_lists_every_command_and_flag():
    listed = reference.page()
    commands = {name: command for name, command in COMMANDS.items() if not isinstance(command, click.Group)}
    assert [name for name in commands if f"**`{name}" not in listed] == []
    words = listed.replace("`", " ").split()
    assert [flag for command in commands.values() for flag in reference.flags_of(command) if flag not in words] == []


def test_the_reference_is_up_to_date():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "Run `make docs`."


def test_help_loads_no_command():
    program = "import sys; from stallwatch.cli import main; main(['-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert {name for name in loaded.splitlines()[-1].split() if name.startswith("stallwatch.")} == {
        "stallwatch.cli",
        "stallwatch.cli.catalogue",
    }


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("fing", "fingerprint"),
        ("fingerprint id", "identify"),
        ("scan --fail-on w", "warning"),
        ("watch --de", "--demo"),
    ],
)
def test_a_shell_completes_commands_flags_and_choices(cli, typed, offered):
    words = {"COMP_WORDS": f"stallwatch {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert cli.ok(_STALLWATCH_COMPLETE="bash_complete", **words).split() == [f"plain,{offered}"]


def test_sessions_can_be_chosen_by_every_kind_of_alert():
    [flag] = [option for option in COMMANDS["stop"].params if option.name == "alert"]
    assert tuple(flag.type.choices) == get_args(AlertKind)
