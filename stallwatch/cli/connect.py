"""Commands that put our hooks into a harness, take them out and check them."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING

import click

from stallwatch.cli.common import say, with_settings, write_line

if TYPE_CHECKING:
    from stallwatch.settings import Settings


@click.command()
@with_settings("port")
@click.argument("name", metavar="HARNESS")
@click.option("--to", metavar="URL", help="The monitor. Default: http://127.0.0.1:7447.")
@click.option("--session-config", metavar="NAME", help="The name under which its sessions are compared.")
@click.option("--task", metavar="TEXT", help="The task of its sessions.")
@click.option("--tag", "tags", metavar="KEY=VALUE", multiple=True, help="A tag for its sessions. May be repeated.")
def connect(
    settings: Settings, name: str, to: str | None, session_config: str | None, task: str | None, tags: tuple[str, ...]
) -> None:
    """Add our hooks to a harness's settings, and have its logs followed. Repeat it to change the options.

    HARNESS is claude-code, codex, gemini-cli, opencode or qoder.

    \b
    Example:  stallwatch connect claude-code --tag team=search
    """
    from stallwatch.cli.destination import token_for
    from stallwatch.client.context import labels
    from stallwatch.client.transport import is_loopback
    from stallwatch.connect import connection, harnesses
    from stallwatch.settings import own_secret
    from stallwatch.streams.store.tokens import agent_token

    harness = harnesses.named(name)
    url = _monitor(to or settings.to or f"http://127.0.0.1:{settings.port or 7447}")
    given = {"config": session_config, "task": task, "tags": dict(map(_tag, tags))}
    if is_loopback(url) and not settings.token:
        own_secret(settings.token_file)  # the monitor may not have started yet
    made = connection.Connection(
        url=url,
        token=agent_token(token_for(url, settings)),
        key=settings.key().decode(),
        spool=settings.data.absolute() / "spool",
        logs=[harness.logs()],
        labels=labels(given, environment={}),
        hooks_file=harness.file(),
    )
    connection.connect(harness, settings.data, made)
    say(f"Connected {harness.name} to {url}, in {made.hooks_file}. Its next session is watched.")
    if harness.name == "codex":
        say("Codex skips hooks until you trust them: start it, and use /hooks.")
    if not is_loopback(url):
        say(f"Hooks miss tokens and some failures, so keep `stallwatch send --follow --to {url}` running here.")


@click.command()
@with_settings()
@click.argument("name", metavar="HARNESS")
def disconnect(settings: Settings, name: str) -> None:
    """Take our hooks out of a harness's settings, and forget the connection.

    \b
    Example:  stallwatch disconnect claude-code
    """
    from stallwatch.connect import connection, harnesses

    harness = harnesses.named(name)
    undone = connection.disconnect(harness, settings.data)
    say(f"Disconnected {harness.name}." if undone else f"{harness.name} was not connected.")


@click.command()
@with_settings()
@click.argument("names", nargs=-1, metavar="[HARNESS]...")
def doctor(settings: Settings, names: tuple[str, ...]) -> None:
    """Test the way from each connected harness to the monitor, and say what to fix. Exits with 2 if anything is.

    \b
    Example:  stallwatch doctor
    """
    from stallwatch.connect import harnesses
    from stallwatch.connect.doctor import examine, is_connected
    from stallwatch.monitor.errors import UserError
    from stallwatch.monitor.text import printable

    chosen = [*map(harnesses.named, names)] or [
        each for each in harnesses.HARNESSES if is_connected(each, settings.data)
    ]
    if not chosen:
        raise UserError(f"No harness is connected in {settings.data}; run `stallwatch connect HARNESS`.")
    faulty = False
    for harness in chosen:
        for verdict, sentence in examine(harness, settings.data):
            write_line(printable(f"{verdict:4}  {harness.name}: {sentence}"))
            faulty |= verdict == "FIX"
    sys.exit(2 if faulty else 0)


def _monitor(url: str) -> str:
    from stallwatch.monitor.errors import UserError

    parts = re.fullmatch(r"https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?(?:/[\w./~%-]*)?", url, re.ASCII)
    if not parts or not 0 < int(parts[1] or 80) < 65536:
        raise UserError("Hooks go to `watch` or a gateway: give --to http://HOST:PORT or --to https://HOST.")
    return url.rstrip("/")


def _tag(pair: str) -> tuple[str, str]:
    from stallwatch.monitor.errors import UserError

    key, _, value = map(str.strip, pair.partition("="))
    if not key or not value:
        raise UserError(f"--tag {pair}: give a tag as KEY=VALUE.")
    return key, value
