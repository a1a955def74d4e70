"""The places that a notification can go to. Their addresses are secrets, so no message names more than the kind."""

import logging
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx

from stallwatch.client.transport import is_loopback
from stallwatch.client.waiting import retry_after
from stallwatch.monitor.detectors.overruns import is_fleet_record
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.events import Signal
from stallwatch.monitor.record import Summary
from stallwatch.monitor.text import digest, excerpt, printable

TIMEOUT = 10  # seconds
ALERT_LASTS = timedelta(hours=1)
MAX_REASON = 2000  # characters
MAX_NAME = 256
MAX_NAME_IN_TITLE = 40
MAX_SESSION_IN_TEXT = 100
_ALERTMANAGER = {"alertmanager": "http", "alertmanagers": "https"}


class NotSent(Exception):
    """A failed attempt to notify. `wait` is the seconds for which the receiver has asked to be left alone."""

    def __init__(self, cause: str, is_final: bool = False, wait: float = 0) -> None:
        super().__init__(cause)
        self.is_final = is_final
        self.wait = wait


@dataclass(frozen=True)
class Notification:
    """What a person is sent. Its fields are those of a webhook's body."""

    id: str
    """The same at each attempt."""
    event: str
    """An alert's kind, a defect, a finding, `finished`, `pause` or `stop`."""
    title: str
    text: str
    session: str
    harness: str | None
    project: str | None
    link: str | None = None
    """To the page of the console that shows more."""
    team: str | None = None

    @property
    def body(self) -> str:
        """For a receiver that takes only text."""
        return f"{self.text}\n{self.link}" if self.link else self.text

    @classmethod
    def of(
        cls, signal: Signal, session: Summary, team: str | None, event: str, headline: str, console_url: str
    ) -> "Notification":
        project = session.tags.get("project")
        text = (
            f"{excerpt(signal.why or '', MAX_REASON)}\nSession {excerpt(session.session, MAX_SESSION_IN_TEXT)}".strip()
        )
        # Receivers put any of these into a terminal or a chat. The ids stay whole, since they are looked up.
        return cls(
            id=printable(signal.id),
            event=excerpt(event, MAX_NAME),
            title=printable(f"{_agent_name(session)} {headline}"),
            text=text,
            session=printable(session.session),
            harness=session.harness and excerpt(session.harness, MAX_NAME),
            project=project and excerpt(project, MAX_NAME),
            link=f"{console_url}/sessions/{quote(session.session, safe='')}",
            team=team and excerpt(team, MAX_NAME),
        )


@dataclass(frozen=True)
class Channel:
    """A place to notify."""

    kind: str
    name: str
    """Stands for its address in the journal."""
    send: Callable[[Notification], None]


def channels(addresses: Iterable[str], team: str | None = None) -> list[Channel]:
    """Raises `UserError` for a wrong address, and names the setting that has it."""
    try:
        return [channel(address, number) for number, address in enumerate(dict.fromkeys(addresses), 1)]
    except UserError as error:
        raise UserError(f"`teams.{team}`, {error}" if team else str(error)) from None


def channel(address: str, number: int) -> Channel:
    scheme, _, rest = address.partition("://")
    if address == "desktop":
        return Channel("desktop", digest(address), _desktop)
    if scheme in _ALERTMANAGER:
        url = _checked(f"{_ALERTMANAGER[scheme]}://{rest.rstrip('/')}/api/v2/alerts", number)
        return Channel("Alertmanager", digest(address), partial(_alertmanager, url))
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)  # it would print the address
    # It also knows the https addresses of Slack's, Discord's and Teams's webhooks.
    if service := apprise.Apprise.instantiate(address):
        return Channel(str(service.service_name), digest(address), partial(_apprise, apprise.Apprise(service)))
    return Channel("webhook", digest(address), partial(_webhook, _checked(address, number)))


def _agent_name(session: Summary) -> str:
    if is_fleet_record(session.session):
        _, _, team = session.session.partition("@")
        return f"The team {team}" if team else "The fleet"
    parts = (session.harness or "An agent", session.tags.get("project"))
    name = " in ".join(excerpt(part, MAX_NAME_IN_TITLE) for part in parts if part)
    return f"A sub-agent of {name}" if session.parent and session.harness else name


def _checked(url: str, number: int) -> str:
    try:
        parts = httpx.URL(url)
        if parts.scheme in ("http", "https") and parts.host and (parts.port or 0) < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise UserError(f"`notify`: number {number} is not `desktop`, nor a URL of a webhook, Alertmanager or Apprise.")


def _apprise(service: Any, note: Notification) -> None:
    if not service.notify(note.body, note.title, "warning", body_format="text"):
        raise NotSent("it cannot be reached, or refuses")


def _webhook(url: str, note: Notification) -> None:
    _post(url, {"v": 1, **vars(note)}, {"Idempotency-Key": note.id})


def _alertmanager(url: str, note: Notification) -> None:
    about = {"session": note.session, "event": note.event, "harness": note.harness, "project": note.project}
    about["team"] = note.team
    labels = {"alertname": "StallwatchNotification", "id": note.id}
    labels |= {name: value for name, value in about.items() if value}
    # Without an end it resolves after five minutes, perhaps before its group's next turn to be sent.
    ends = (datetime.now(UTC) + ALERT_LASTS).isoformat()
    annotations = {"summary": note.title, "description": note.text}
    if note.link:
        annotations["console_url"] = note.link
    _post(url, [{"labels": labels, "annotations": annotations, "endsAt": ends}])


def _post(url: str, body: object, headers: dict[str, str] | None = None) -> None:
    try:
        answer = httpx.post(url, json=body, headers=headers, timeout=TIMEOUT, trust_env=not is_loopback(url))
    except httpx.HTTPError:
        raise NotSent("it cannot be reached") from None
    status = answer.status_code
    if status >= 300:
        is_final = status < 500 and status not in (408, 429)
        raise NotSent(f"it answered {status}", is_final, retry_after(answer.headers) or 0)


def _desktop(note: Notification) -> None:
    """Apprise's own way needs bindings that a virtual environment does not have."""
    if sys.platform == "darwin":
        script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
        command = ["osascript", "-e", script, "--", note.title, note.body]
    else:
        # The body is markup, and notify-send reads backslashes in it as escapes.
        body = note.body.replace("&", "&amp;").replace("<", "&lt;").replace("\\", "\\\\")
        command = ["notify-send", "--app-name=stallwatch", "--", note.title, body]
    try:
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT, check=True)
    except FileNotFoundError:
        raise NotSent(f"{command[0]} is not installed", is_final=True) from None
    except subprocess.SubprocessError:
        raise NotSent(f"{command[0]} failed") from None
