"""Translates what a harness hands to its hooks into standard events.

A harness's `translate` yields events with `type`, `session`, for a sub-agent `parent`, and `id` where the payload
has one to make it from. Our forwarder adds the key `stallwatch` to the payload, with what only it can know.
"""

from collections.abc import Callable, Iterator
from datetime import datetime

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.harnesses.claude_code import hooks as claude_code
from stallwatch.monitor.sources.harnesses.codex import hooks as codex
from stallwatch.monitor.sources.harnesses.gemini_cli import hooks as gemini_cli
from stallwatch.monitor.sources.harnesses.opencode import hooks as opencode
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.text import digest

HOOKS: dict[str, Callable[[Json], Iterator[Json]]] = {
    "claude-code": claude_code.translate,
    "codex": codex.translate,
    "gemini-cli": gemini_cli.translate,
    "opencode": opencode.translate,
    "qoder": claude_code.translate,
}


def hook_events(harness: str, payload: Json, now: datetime, delivery: str) -> list[Json]:
    """`now` and the unique `delivery` stand in for the time and id of a payload that came without our forwarder."""
    try:
        added = payload.get("stallwatch") or {}
        delivery = added.get("id") or delivery
        envelope = {"v": 1, "origin": "hook", "time": added.get("time") or now.isoformat()}
        events = [
            envelope | event | {"id": f"hook:{event.get('id') or f'{delivery}.{number}'}"}
            for number, event in enumerate(HOOKS[harness](payload))
        ]
        if not events and not (added.get("lost") and payload.get("session_id")):
            return []
        about = events[0] if events else _sender(harness, payload)
        envelope |= {name: about.get(name) for name in ("session", "parent", "root")}
        # Under fixed ids the first report stays, so a resumed session keeps the commit that it began on.
        news: list[Json] = [{"id": "hook:harness", "type": "session", "harness": harness}]
        if added.get("project") and "project" not in added.get("labels", {}).get("tags", {}):
            news.append({"id": "hook:project", "type": "session", "tags": {"project": added["project"]}})
        news += [
            {**added[name], "id": f"hook:{name}", "type": "session"} for name in ("labels", "git") if name in added
        ]
        for path, size in (added.get("rules") or {}).items():
            news.append({"id": f"hook:rule.{digest(path)}", "type": "rule", "name": path, "text": "", "size": size})
        if added.get("lost"):
            news.append({"id": f"hook:{delivery}.gap", "type": "gap", "lost": added["lost"]})
        return [event | envelope for event in news] + events
    except KeyError as error:
        raise UserError(f"The {harness} hook payload has no `{error.args[0]}`.") from None
    except (TypeError, AttributeError, ValueError):
        raise UserError(f"The {harness} hook payload has a field of the wrong type.") from None


def _sender(harness: str, payload: Json) -> Json:
    """The session of a payload that brings no event but a gap. That of a sub-agent is named as at its start."""
    if payload.get("agent_id") and (
        start := next(HOOKS[harness](payload | {"hook_event_name": "SubagentStart"}), None)
    ):
        return start
    return {"session": payload["session_id"]}
