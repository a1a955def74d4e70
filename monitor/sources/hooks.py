"""Translates what a harness hands to its hooks into drafts of events.

A harness's `translate` yields drafts with `type`, `session`, for a sub-agent `parent`, and `id` where the payload
has one to make it from. Our forwarder adds the key `stallwatch` to the payload, with what only it can know.
"""

from collections.abc import Iterator
from datetime import datetime

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.readers.base import Json
from stallwatch.monitor.sources.registry import HOOKS
from stallwatch.monitor.text import digest


def hook_events(harness: str, payload: Json, now: datetime, delivery: str) -> list[Json]:
    """`now` and the unique `delivery` stand in for the time and id of a payload that came without our forwarder."""
    try:
        return _drafts(harness, payload, now, delivery)
    except KeyError as error:
        raise UserError(f"The {harness} hook payload has no `{error.args[0]}`.") from None
    except (TypeError, AttributeError, ValueError):
        raise UserError(f"The {harness} hook payload has a field of the wrong type.") from None


def _drafts(harness: str, payload: Json, now: datetime, delivery: str) -> list[Json]:
    added = payload.get("stallwatch") or {}
    delivery = added.get("id") or delivery
    envelope = {"v": 1, "origin": "hook", "time": added.get("time") or now.isoformat()}
    if not added.get("time"):
        envelope["seen"] = envelope["time"]  # it is dated by its arrival alone
    translated = []
    for number, draft in enumerate(HOOKS[harness].translate(payload)):
        id = draft.get("id") or f"{delivery}.{number}"
        if added.get("answered") and draft.get("blocked_by"):  # the forwarder sends a prompt's payload again for that
            draft.update(type="answer", blocked_by=None, detail=None)
        translated.append(envelope | draft | {"id": f"hook:{id}"})
    reports_a_gap = added.get("lost") and payload.get("session_id")
    if not translated and not reports_a_gap:
        return []
    sender = translated[0] if translated else sender_of(harness, payload)
    envelope |= {name: sender.get(name) for name in ("session", "parent", "root")}
    return [draft | envelope for draft in _from_forwarder(harness, added, delivery)] + translated


def _from_forwarder(harness: str, added: Json, delivery: str) -> Iterator[Json]:
    """Under fixed ids the first report stays, so a resumed session keeps the commit that it began on."""
    yield {"id": "hook:harness", "type": "session", "harness": harness}
    if added.get("project") and "project" not in added.get("labels", {}).get("tags", {}):
        yield {"id": "hook:project", "type": "session", "tags": {"project": added["project"]}}
    for name in ("labels", "git"):
        if name in added:
            yield {**added[name], "id": f"hook:{name}", "type": "session"}
    for path, size in (added.get("rules") or {}).items():
        yield {"id": f"hook:rule.{digest(path)}", "type": "rule", "name": path, "text": "", "size": size}
    if (headless := (added.get("speaker") or {}).get("headless")) is not None:
        yield {"id": f"hook:{delivery}.headless", "type": "session", "headless": headless}
    if added.get("lost"):
        yield {"id": f"hook:{delivery}.gap", "type": "gap", "lost": added["lost"]}


def sender_of(harness: str, payload: Json) -> Json:
    """The session of a payload that brings no event. That of a sub-agent is named as at its start."""
    if payload.get("agent_id"):
        start = next(HOOKS[harness].translate(payload | {"hook_event_name": "SubagentStart"}), None)
        if start:
            return start
    return {"session": payload["session_id"]}
