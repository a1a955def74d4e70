"""Finds out who wrote a prompt, which a hook's payload does not say.

Only a person's prompt lifts a stop, and a machine's is refused while one holds. So each answer rests on a trace that
the harness has left, and without one the author stays untold:

| harness     | a person                                   | a machine                                       |
|-------------|--------------------------------------------|-------------------------------------------------|
| Claude Code | its process's status file notes the typing | a schedule has just fired; nobody attends it    |
| Codex       | its input history, or the turn's trigger   | `codex exec`, or the turn's trigger             |
| Gemini CLI  | its input history                          | `--prompt`, or no terminal                      |
| OpenCode    | its input history                          | `opencode run`                                  |
| Copilot CLI | its input history                          | `--prompt`, or no terminal                      |
| Qwen Code   | it tells what was submitted in a terminal  | `--prompt`, or no terminal                      |
| Cline       | the session's note says it is interactive  | that note says it is not                        |
| Pi          | it tells our plugin                        | it tells our plugin                             |
| OpenClaw    | is never known                             | the run's trigger, such as a schedule           |

Only the ends of these files are read, and nothing of them is sent.
"""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress

from stallwatch.client import ancestry
from stallwatch.client.tails import last_lines, tail
from stallwatch.client.transport import json_object

TYPE_CHECKING = False  # importing `typing` would slow every hook call
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Json = dict[str, Any]

# All in seconds.
JUST_TYPED = 5  # for a trace that shows only when something was typed
LATELY_TYPED = 30  # for one that has the words too; a session's first prompt waits for it to start
WRITTEN_WITHIN = 0.2  # for which a trace is waited for, where the harness writes it while the hook starts
LOOK_EVERY = 0.02

PERSON: Json = {"author": "person", "headless": False}
MACHINE: Json = {"author": "machine"}
HEADLESS: Json = {"author": "machine", "headless": True}
UNTOLD: Json = {}


def about_prompt(harness: str, payload: Json) -> Json:
    """The prompt's `author`, and whether the session is `headless`, as far as they can be told. Never raises.

    Of Codex it may give the turn's `trigger` instead, which the monitor reads as it does in a log.
    """
    finder = _FINDERS.get(harness)
    # These files are no promise of their harnesses, and may have any shape.
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return finder(payload) if finder else UNTOLD
    return UNTOLD


def _claude_code(payload: Json) -> Json:
    attended = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED")
    if attended == "1":
        return _awaited(lambda: _claude_code_trace(payload)) | {"headless": False}
    if found := _claude_code_trace(payload):
        return found
    entry_point = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
    return HEADLESS if attended == "0" or entry_point.startswith("sdk-") else UNTOLD


def _claude_code_trace(payload: Json) -> Json:
    """The transcript gets the prompt itself only after the hook, which may refuse it."""
    typed = _claude_code_typed_at(payload["session_id"])
    for line in last_lines(payload.get("transcript_path")):
        if line.get("type") in ("user", "assistant"):
            break
        is_fired = line.get("subtype") == "scheduled_task_fire" and line.get("prompt")
        if is_fired and payload["prompt"].startswith(line["prompt"]) and _seconds(line["timestamp"]) > typed:
            return MACHINE
    return PERSON if time.time() - typed < JUST_TYPED else UNTOLD


def _claude_code_typed_at(session: str) -> float:
    folder = _folder("CLAUDE_CONFIG_DIR", "~/.claude")
    status: Json = json_object(tail(f"{folder}/sessions/{os.environ.get('CLAUDE_PID')}.json")) or {}
    return float(status.get("promptedAt") or 0) / 1000 if status.get("sessionId") == session else 0


def _codex(payload: Json) -> Json:
    if ancestry.is_codex_exec(ancestry.codex().command):
        return HEADLESS
    # A prompt that is typed in the middle of a turn has that turn's trigger, so the history comes first.
    for entry in last_lines(f"{_folder('CODEX_HOME', '~/.codex')}/history.jsonl"):
        if entry.get("session_id") == payload["session_id"]:
            if _was_typed(payload["prompt"], entry["text"], entry["ts"]):
                return PERSON
            break
    for line in last_lines(payload.get("transcript_path")):
        match line.get("payload"):
            case {"type": "task_started", "turn_id": turn, "turn_attribution": {"turn_trigger": str(trigger)}}:
                return {"trigger": trigger} if turn == payload.get("turn_id") else UNTOLD
    return UNTOLD


def _gemini_cli(payload: Json) -> Json:
    if _is_headless(ancestry.gemini_cli()):
        return HEADLESS
    # Feedback from a hook comes as a prompt too, and is not in the history.
    project = os.path.dirname(os.path.dirname(payload["transcript_path"]))
    history = tail(f"{project}/logs.json").decode(errors="replace")
    entry, _ = json.JSONDecoder().raw_decode(history, history.rindex("\n  {") + 3)
    return PERSON if _was_typed(payload["prompt"], entry["message"], _seconds(entry["timestamp"])) else UNTOLD


def _opencode(payload: Json) -> Json:
    parts = [part for part in payload["output"]["parts"] if part["type"] == "text" and not part.get("synthetic")]
    if not parts:  # such as our own nudge
        return UNTOLD
    if ancestry.is_opencode_run(ancestry.opencode().command):
        return HEADLESS
    # A plugin, or a script that is attached to its server, can prompt it too.
    history = f"{_folder('XDG_STATE_HOME', '~/.local/state')}/opencode/prompt-history.jsonl"

    def trace() -> Json:
        entry = next(last_lines(history), None)
        is_typed = entry and _was_typed(parts[0]["text"], entry["input"], os.path.getmtime(history))
        return PERSON if is_typed else UNTOLD

    return _awaited(trace)


def _copilot_cli(payload: Json) -> Json:
    if payload.get("agent_id"):
        return UNTOLD
    if _is_headless(ancestry.copilot_cli()):
        return HEADLESS
    history = f"{_folder('COPILOT_HOME', '~/.copilot')}/command-history-state.json"
    with open(history, "rb") as file:
        typed = json.load(file)["commandHistory"][0]
    return PERSON if _was_typed(payload["prompt"], typed, os.path.getmtime(history)) else UNTOLD


def _qwen_code(payload: Json) -> Json:
    process = ancestry.qwen_code()
    if _is_headless(process):
        return HEADLESS
    return PERSON if payload.get("submitted_prompt") and process.command and not process.lacks_terminal else UNTOLD


def _cline(payload: Json) -> Json:
    if payload.get("agent_id") or not payload["prompt"].startswith("<user_"):
        return UNTOLD
    data = _folder("CLINE_DATA_DIR", f"{_folder('CLINE_DIR', '~/.cline')}/data")
    session = os.path.basename(payload["session_id"])
    with open(f"{_folder('CLINE_SESSION_DATA_DIR', f'{data}/sessions')}/{session}/{session}.json", "rb") as file:
        return PERSON if json.load(file)["interactive"] else HEADLESS


def _told_by_plugin(payload: Json) -> Json:
    return dict(payload["speaker"])


def _is_headless(process: ancestry.Process) -> bool:
    serves_an_editor = process.has_option("--acp", "--experimental-acp", "--server", "--headless")
    return process.has_option("-p", "--prompt") or (process.lacks_terminal and not serves_an_editor)


def _was_typed(prompt: str, typed: str, when: float) -> bool:
    """A command, the mention of a file, or a mark for pasted text reaches the hook as other words."""
    age = time.time() - when
    if prompt.strip() == typed.strip():
        return age < LATELY_TYPED
    return age < JUST_TYPED and (typed.startswith("/") or "@" in typed or "[Pasted" in typed)


def _awaited(find: Callable[[], Json]) -> Json:
    deadline = time.monotonic() + WRITTEN_WITHIN
    while not (found := find()) and time.monotonic() < deadline:
        time.sleep(LOOK_EVERY)
    return found


def _folder(variable: str, default: str) -> str:
    return os.environ.get(variable) or os.path.expanduser(default)


def _seconds(timestamp: str) -> float:
    from datetime import datetime

    return datetime.fromisoformat(timestamp).timestamp()


_FINDERS = {
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini-cli": _gemini_cli,
    "opencode": _opencode,
    "copilot-cli": _copilot_cli,
    "qwen-code": _qwen_code,
    "cline": _cline,
    "pi": _told_by_plugin,
    "openclaw": _told_by_plugin,
}
