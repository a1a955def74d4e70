"""The command that runs another under watch."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import say, with_settings

if TYPE_CHECKING:
    from stallwatch.roles.companion import Companion
    from stallwatch.settings import Settings

_FOR_ITS_OWN_MONITOR = ("control", "notify")


@click.command(context_settings={"allow_interspersed_args": False})
@with_settings("port", *_FOR_ITS_OWN_MONITOR)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND...")
@click.option("--to", metavar="URL", help="The monitor. Default: this machine's, or else one for this command alone.")
@click.option("--session-config", metavar="NAME", help="The name under which its sessions are compared.")
@click.option("--task", metavar="TEXT", help="The task of its sessions. Default: the CI job.")
@click.option("--tag", "tags", metavar="KEY=VALUE", multiple=True, help="Sets a tag; KEY= removes it. May be repeated.")
def run(
    settings: Settings,
    command: tuple[str, ...],
    to: str | None,
    session_config: str | None,
    task: str | None,
    tags: tuple[str, ...],
) -> None:
    """Run a command, and watch the agents that it starts. No settings of theirs are changed.

    It exits with the command's status, or with 3 if an agent was stopped. If the monitor cannot be reached, the command
    runs all the same. --control and --notify are for the monitor that it starts where none runs.

    \b
    Example:  stallwatch run --tag team=search -- claude -p "Fix the build."
    """
    from dataclasses import replace

    from stallwatch.client.connect.commands import given_labels
    from stallwatch.client.run.command import run as run_watched
    from stallwatch.roles.companion import Companion

    given = click.get_current_context().params
    flags = {name: given[name] for name in (*_FOR_ITS_OWN_MONITOR, "config", "data") if given[name] is not None}
    unused = [f"--{name}" for name in _FOR_ITS_OWN_MONITOR if name in flags]

    def own_monitor() -> Companion:
        unused.clear()
        return Companion([f"--{name}={value}" for name, value in flags.items()])

    client = replace(settings.for_client(), to=to or settings.to)
    status = run_watched(client, list(command), given_labels(session_config, task, tags), own_monitor)
    if unused:
        say(f"{' and '.join(unused)} had no effect, since the monitor that was used has its own settings.")
    sys.exit(status)
