"""Commands that put our hooks into a harness, take them out and check them."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import with_settings, write_line
from stallwatch.client.connect import commands

if TYPE_CHECKING:
    from stallwatch.settings import Settings


@click.command()
@with_settings("port")
@click.argument("name", metavar="HARNESS")
@click.option("--to", metavar="URL", help="The monitor. Default: http://127.0.0.1:7447.")
@click.option("--session-config", metavar="NAME", help="The name under which its sessions are compared.")
@click.option("--task", metavar="TEXT", help="The task of its sessions.")
@click.option("--tag", "tags", metavar="KEY=VALUE", multiple=True, help="Sets a tag; KEY= removes it. May be repeated.")
@click.option(
    "--clear", type=click.Choice(commands.CLEARABLE), multiple=True, help="Back to its default. May be repeated."
)
def connect(
    settings: Settings,
    name: str,
    to: str | None,
    session_config: str | None,
    task: str | None,
    tags: tuple[str, ...],
    clear: tuple[str, ...],
) -> None:
    """Add our hooks to a harness's settings, and have its logs followed. Repeat it to change an option; the rest stay.

    \b
    HARNESS is claude-code, codex, gemini-cli, opencode, qoder,
    copilot-cli, pi, openclaw, qwen-code, cline or cursor.

    \b
    Example:  stallwatch connect claude-code --tag team=search
    """
    is_port_given = click.get_current_context().params["port"] is not None
    labels = commands.given_labels(session_config, task, tags)
    commands.connect(settings.for_client(), name, to, labels, clear, is_port_given)


@click.command()
@with_settings()
@click.argument("name", metavar="HARNESS")
def disconnect(settings: Settings, name: str) -> None:
    """Take our hooks out of a harness's settings, and forget the connection.

    \b
    Example:  stallwatch disconnect claude-code
    """
    commands.disconnect(settings.for_client(), name)


@click.command()
@with_settings()
@click.argument("names", nargs=-1, metavar="[HARNESS]...")
def doctor(settings: Settings, names: tuple[str, ...]) -> None:
    """Test the way from each connected harness to the monitor, and say what to fix. Exits with 2 if anything is.

    \b
    Example:  stallwatch doctor
    """
    from stallwatch.streams.notify.desktop import desktop_faults

    faulty = not commands.doctor(settings.for_client(), names)
    for fault in desktop_faults(settings.notify):  # for a monitor that starts with this shell's settings
        write_line(f"FIX   settings: {fault}")
        faulty = True
    sys.exit(2 if faulty else 0)
