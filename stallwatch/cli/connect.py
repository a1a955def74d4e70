"""Commands that put our hooks into a harness, take them out and check them."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stallwatch.cli.common import say, with_settings, write_line

if TYPE_CHECKING:
    from stallwatch.connect.connection import Connection
    from stallwatch.connect.harnesses import LocalHarness
    from stallwatch.settings import Settings

CLEARABLE = ("to", "token", "session-config", "task", "tags")
MONITOR_PORT = 7447
PING_SECONDS = 3


@click.command()
@with_settings("port")
@click.argument("name", metavar="HARNESS")
@click.option("--to", metavar="URL", help="The monitor. Default: http://127.0.0.1:7447.")
@click.option("--session-config", metavar="NAME", help="The name under which its sessions are compared.")
@click.option("--task", metavar="TEXT", help="The task of its sessions.")
@click.option("--tag", "tags", metavar="KEY=VALUE", multiple=True, help="Sets a tag; KEY= removes it. May be repeated.")
@click.option("--clear", type=click.Choice(CLEARABLE), multiple=True, help="Back to its default. May be repeated.")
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

    HARNESS is claude-code, codex, gemini-cli, opencode or qoder.

    \b
    Example:  stallwatch connect claude-code --tag team=search
    """
    from stallwatch.connect import connection, harnesses
    from stallwatch.dashboards.wording.lines import connection_labels

    harness = harnesses.named(name)
    earlier = connection.load(harness, settings.data)
    url = _checked_url(to or settings.to or _usual_url(settings, None if "to" in clear else earlier))
    given = {"config": session_config, "task": task, "tags": dict(map(_parse_tag, tags))}
    labels = _merged_labels(earlier.labels if earlier else {}, given, clear)

    # A token is never handed to another monitor than the one that it was given for.
    keeps_token = "token" not in clear and earlier is not None and earlier.url == url
    token = settings.token or _kept(earlier if keeps_token else None, "token")
    key = settings.redaction_key or _kept(earlier, "key")
    # Hooks that an earlier call put into another folder still run, so their logs are still followed.
    earlier_logs = earlier.logs if earlier else []
    made = connection.Connection(
        url=url,
        token=_agent_token(token, url, settings),
        key=key or settings.key().decode(),
        from_data_folder=[name for name, value in (("token", token), ("key", key)) if not value],
        spool=settings.data.absolute() / "spool",
        logs=list(dict.fromkeys([harness.logs(), *earlier_logs])),
        labels=labels,
        hooks_file=harness.file(),
    )
    connection.connect(harness, settings.data, made)
    instead = f" instead of {earlier.url}" if earlier and earlier.url != url else ""
    say(f"Connected {harness.name} to {url}{instead}, in {made.hooks_file}.")
    say(f"Its token is {_origin_of(token, settings)}. Its labels: {connection_labels(labels)}.")
    _say_outlook(harness, made)


def _usual_url(settings: Settings, earlier: Connection | None) -> str:
    """That of the earlier connection, unless --port is given now."""
    if earlier and click.get_current_context().params["port"] is None:
        return earlier.url
    return f"http://127.0.0.1:{settings.port or MONITOR_PORT}"


def _origin_of(token: str | None, settings: Settings) -> str:
    if not token:
        return "the data folder's"
    return "the one given now" if settings.token else "the one given before"


def _kept(earlier: Connection | None, secret: str) -> str | None:
    """What the user gave to an earlier `connect`."""
    return None if earlier is None or secret in earlier.from_data_folder else str(getattr(earlier, secret))


def _agent_token(given: str | None, url: str, settings: Settings) -> str:
    from stallwatch.client.transport import agent_token, is_loopback
    from stallwatch.roles.destination import token_for
    from stallwatch.settings import own_secret

    if not given and is_loopback(url):
        own_secret(settings.token_file)  # the monitor may not have started yet
    return agent_token(given or token_for(url, settings))


def _merged_labels(earlier: dict[str, Any], given: dict[str, Any], clear: tuple[str, ...]) -> dict[str, Any]:
    """A label that is given as None stays, and an empty one goes."""
    cleared = {flag.removeprefix("session-") for flag in clear}
    kept = {name: value for name, value in earlier.items() if name not in cleared}
    merged = kept | {name: value for name, value in given.items() if value is not None}
    tags = kept.get("tags", {}) | given["tags"]
    merged["tags"] = {name: value for name, value in tags.items() if value}
    return {name: value for name, value in merged.items() if value}


def _say_outlook(harness: LocalHarness, made: Connection) -> None:
    """Says whether the next session is watched, and raises if the address or the token is wrong."""
    from stallwatch.client.forwarder import ping
    from stallwatch.client.transport import is_loopback
    from stallwatch.connect import doctor
    from stallwatch.monitor.errors import UserError

    report = ping(made.url, made.token, PING_SECONDS)
    if refusal := doctor.refusal(report, made.url, f"`stallwatch connect {harness.name}`"):
        raise UserError(f"{refusal} Until then, its events wait in the spool.")
    obstacles = [*harness.switched_off(made.hooks_file, Path.cwd()), *doctor.monitor_faults(report)]
    if outage := doctor.outage(report, made.url):
        obstacles.append(f"{outage} Until then, its events wait in the spool.")
    if harness.installation.first_step:
        obstacles.append(harness.installation.first_step)
    for sentence in obstacles or ["Its next session is watched."]:
        say(sentence)
    if not is_loopback(made.url):
        say(f"Hooks miss tokens and some failures, so keep `stallwatch send --follow --to {made.url}` running here.")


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
    from stallwatch.streams.notify.desktop import desktop_faults

    if names:
        chosen = [harnesses.named(name) for name in names]
    else:
        chosen = [harness for harness in harnesses.HARNESSES if is_connected(harness, settings.data)]
    if not chosen:
        raise UserError(f"No harness is connected in {settings.data}; run `stallwatch connect HARNESS`.")
    faulty = False
    for harness in chosen:
        for verdict, sentence in examine(harness, settings.data):
            write_line(printable(f"{verdict:4}  {harness.name}: {sentence}"))
            if verdict == "FIX":
                faulty = True
    for fault in desktop_faults(settings.notify):  # for a monitor that starts with this shell's settings
        write_line(f"FIX   settings: {fault}")
        faulty = True
    sys.exit(2 if faulty else 0)


def _checked_url(url: str) -> str:
    from stallwatch.monitor.errors import UserError
    from stallwatch.settings import HIGHEST_PORT

    parts = re.fullmatch(r"(?a)https?://(?:[\w.-]+|\[[\da-fA-F:]+\])(?::(?P<port>\d{1,5}))?(?:/[\w./~%-]*)?", url)
    if not parts or (parts["port"] and not 0 < int(parts["port"]) <= HIGHEST_PORT):
        raise UserError("Hooks go to `watch` or a gateway: give --to http://HOST:PORT or --to https://HOST.")
    return url.rstrip("/")


def _parse_tag(pair: str) -> tuple[str, str]:
    from stallwatch.monitor.errors import UserError

    key, equals, value = map(str.strip, pair.partition("="))
    if not key or not equals:
        raise UserError(f"--tag {pair}: give a tag as KEY=VALUE.")
    return key, value
