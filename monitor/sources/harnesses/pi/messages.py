"""The messages of Pi and OpenClaw, which their logs, printed output and plugins tell alike."""

import re
from typing import Any

from stallwatch.monitor.events import MARK
from stallwatch.monitor.sources.readers.base import Json, text_of, without_nudge

_SHELLS = ("bash", "powershell", "exec")
_EXIT = re.compile(r"\n{0,2}\(?Command exited with code (-?\d{1,10})\)?\Z")
_STILL_RUNNING = re.compile(r"(?<=\ACommand still running )\(session [\w-]{1,100}, pid \w{1,10}\)")
_CANCELLED = re.compile(r"(?:\A|\n\n)(?:(?:Command|Operation|This operation was) aborted|Aborted|Skipped due to .*)\Z")
_LONGEST_TAIL = 100


def result_of(tool: str, result: Json) -> Json:
    r"""The fields of a result, from its `content`, `details` and `isError`.

    >>> result_of("bash", {"content": "no rule\n\nCommand exited with code 2", "isError": True})
    {'output': 'no rule', 'exit_code': 2}
    """
    text = without_nudge(text_of(result.get("content")))
    details = result.get("details")
    match details:
        case {"status": "blocked"}:
            return {"output": text, "status": "blocked"}
        case {"status": "error", "error": str(error)}:  # OpenClaw shows the model this as JSON, and may not flag it
            return {"output": error, "status": "error"}
        case {"status": "running"} if tool in _SHELLS:
            return {"output": _STILL_RUNNING.sub("", text)}
    tail = max(0, len(text) - _LONGEST_TAIL)
    has_failed = result.get("isError")
    if tool in _SHELLS:
        stated = details.get("exitCode") if isinstance(details, dict) else None
        ending = _EXIT.search(text, tail) if has_failed or stated else None
        if ending or not has_failed:
            output = text[: ending.start()] if ending else text
            code = int(ending[1]) if ending else stated or 0
            return {"output": "" if output == "(no output)" else output, "exit_code": code}
    if not has_failed:
        return {"output": text, "status": "ok"}
    if text.startswith(MARK):
        return {"output": text, "status": "blocked"}
    return {"output": text, "status": "cancelled" if _CANCELLED.search(text, tail) else "error"}


def tokens_of(usage: Any) -> Json | None:
    """The fields of a `usage`. None for a request that failed or was broken off before anything was counted."""
    if not isinstance(usage, dict):
        return None
    prompt = sum(usage.get(kind) or 0 for kind in ("input", "cacheRead", "cacheWrite"))
    cost = (usage.get("cost") or {}).get("total")
    if not (prompt or usage.get("output") or cost):
        return None
    return {
        "type": "usage",
        "input": usage.get("input"),
        "output": usage.get("output"),
        "cache_read": usage.get("cacheRead"),
        "cache_write": usage.get("cacheWrite"),
        "cache_write_1h": usage.get("cacheWrite1h"),
        "context": prompt,
        "cost_usd": cost if cost and cost > 0 else None,  # a router's model has a price below 0
    }
