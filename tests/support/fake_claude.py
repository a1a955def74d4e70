"""Stands for `claude`: runs a command as its one step, calls the hooks that it was given, and writes a log.

claude [--plugin-dir=FOLDER] COMMAND
"""

import json
import os
import subprocess
import sys
from pathlib import Path

SESSION = "fake"


def main(*arguments):
    settings = Path.home() / ".claude/settings.json"
    plugins = [Path(word.partition("=")[2], "hooks/hooks.json") for word in arguments[:-1]]
    sources = [json.loads(file.read_text())["hooks"] for file in (settings, *plugins) if file.exists()]
    log = Path.home() / f".claude/projects/shop/{SESSION}.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.touch()

    call = {"tool_use_id": "t1", "tool_name": "Bash", "tool_input": {"command": arguments[-1]}}
    payload = {"hook_event_name": "PreToolUse", "session_id": SESSION, "transcript_path": str(log), **call}
    for hooks in sources:
        command = hooks["PreToolUse"][0]["hooks"][0]["command"]
        reply = subprocess.run(
            command, shell=True, input=json.dumps(payload), capture_output=True, text=True, check=True
        )
        if "stopReason" in reply.stdout:
            return 0

    use = {"type": "tool_use", "id": "t1", "name": "Bash", "input": call["tool_input"]}
    message = {"id": "m1", "model": "claude-sonnet-4-5", "content": [use], "usage": {"input_tokens": 100_000}}
    log.write_text(json.dumps({"type": "assistant", "uuid": "u1", "sessionId": SESSION, "message": message}) + "\n")
    return os.waitstatus_to_exitcode(os.system(arguments[-1]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
