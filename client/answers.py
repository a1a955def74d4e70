"""Notices that a person has answered a permission prompt, which no hook of most harnesses tells.

Their next hook comes when the call is over. Until then, a long build that was allowed at once would look like a prompt
that no one has answered. So the hook that announces a prompt stays behind, cut off from the harness, and looks for one
of two signs: the command appears among the harness's processes, or Claude Code's own note of its status changes.

It stays only while its marker, a file in the spool's folder, does. The call's result removes that, and so does the
beginning or the end of a turn.
"""

from __future__ import annotations

import binascii
import os
import time

from stallwatch.client.quick import suppress
from stallwatch.client.transport import Json, json_object

# All in seconds.
LONGEST_WATCH = 86_400
SHORTEST_PAUSE = 0.25
LONGEST_PAUSE = 3.0

MOST_WORDS = 40  # of a command's part

_PREFIX = "asked-"
_RESULTS = ("PostToolUse", "PostToolUseFailure", "AfterTool")
_TURN_BOUNDS = (
    *("UserPromptSubmit", "Stop", "StopFailure", "SubagentStop", "Interrupt", "SessionEnd"),
    *("BeforeAgent", "AfterAgent"),
)


class AnswerWatch:
    """The wait for the answer to one prompt. Make it while the harness is still an ancestor of this process."""

    def __init__(self, folder: str, payload: Json) -> None:
        from stallwatch.client.processes import NewProcesses, harness_process

        self._marker = f"{folder}/{_marker_of(payload)}"
        self._harness = harness_process()
        self._command = _command_in(payload)
        self._processes = NewProcesses(self._harness)
        claude_folder = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        self._status_file = os.path.abspath(f"{claude_folder}/sessions/{self._harness}.json")
        self._was_waiting = False
        self._began = time.monotonic()
        os.close(os.open(self._marker, os.O_CREAT | os.O_WRONLY, 0o600))

    def wait(self) -> bool:
        """True once the prompt is answered. False if that cannot be seen, or no longer matters."""
        try:
            os.chdir("/")  # so that the project's disk can be unmounted
            while self._still_matters():
                if self._status_has_changed() or self._command_has_started():
                    return True
                waited = time.monotonic() - self._began
                time.sleep(min(max(waited / 20, SHORTEST_PAUSE), LONGEST_PAUSE))
            return False
        finally:
            with suppress(OSError):
                os.remove(self._marker)

    def _still_matters(self) -> bool:
        has_a_sign = bool(self._command) or os.path.exists(self._status_file)
        is_in_time = time.monotonic() < self._began + LONGEST_WATCH
        return has_a_sign and is_in_time and os.path.exists(self._marker) and self._processes.has_ancestor()

    def _status_has_changed(self) -> bool:
        try:
            with open(self._status_file, "rb") as file:
                status = (json_object(file.read()) or {}).get("status")
        except OSError:
            return False
        if status == "waiting":
            self._was_waiting = True
            return False
        return self._was_waiting and status is not None

    def _command_has_started(self) -> bool:
        return bool(self._command) and any(runs(line, self._command) for line in self._processes.started())


def watch_for(folder: str, payload: Json) -> AnswerWatch | None:
    """Begins a watch if the payload announces a prompt, and ends those that it has made needless."""
    hook = payload.get("hook_event_name")
    with suppress(OSError, ValueError):
        if hook == "PermissionRequest" or payload.get("notification_type") == "ToolPermission":
            return AnswerWatch(folder, payload)
        if hook in _RESULTS:
            os.remove(f"{folder}/{_marker_of(payload)}")
        elif hook in _TURN_BOUNDS:
            for name in os.listdir(folder):
                if name.startswith(_agent_of(payload)):
                    os.remove(f"{folder}/{name}")
    return None


def runs(command_line: str, script: str) -> bool:
    """Whether a process runs the script. A shell quotes it anew, or has replaced itself by its last command.

    >>> script = "cd web && npm run 'build'"
    >>> [runs(line, script) for line in ("sh -c eval 'cd web && npm run build'", "node /bin/npm run build", "npm run")]
    [True, True, False]
    """
    line = _words(command_line)
    parts = [_words(part) for part in script.translate(str.maketrans("&|;", "\n\n\n")).splitlines()]
    parts = [part for part in parts if part.strip()]
    beginnings = (" ".join(part.split(" ")[:MOST_WORDS]) for part in parts)
    return bool(parts) and (all(part in line for part in beginnings) or line.endswith(parts[-1]))


def _words(text: str) -> str:
    """Each with a space on either side."""
    words = "".join(character if character.isalnum() else " " for character in text).split()
    return f" {' '.join(words)} "


def _command_in(payload: Json) -> str:
    match payload:
        case {"tool_name": "apply_patch"}:
            return ""
        case {"tool_input": {"command": str(command)}} | {"details": {"command": str(command)}}:
            return command
    return ""


def _agent_of(payload: Json) -> str:
    return _PREFIX + _digest(f"{payload.get('session_id')} {payload.get('agent_id')}")


def _marker_of(payload: Json) -> str:
    return f"{_agent_of(payload)}-{_digest(_command_in(payload) or str(payload.get('tool_name')))}"


def _digest(text: str) -> str:
    return f"{binascii.crc32(text.encode(errors='replace')):08x}"
