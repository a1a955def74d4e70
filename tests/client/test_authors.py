"""What the forwarder finds out about a prompt, from files and processes like those that the harnesses leave."""

import json
import time
from datetime import UTC, datetime

import pytest

from stallwatch.client import ancestry, authors
from stallwatch.client.authors import HEADLESS, MACHINE, PERSON, UNTOLD, about_prompt
from stallwatch.client.connect.harnesses import HARNESSES

SESSION = "s1"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "CLAUDE_PID": "7"})
    monkeypatch.setattr(authors, "WRITTEN_WITHIN", 0)
    monkeypatch.setattr("time.time", lambda now=time.time(): now)  # noqa: B008 - it stands still
    return tmp_path


@pytest.fixture
def started_as(monkeypatch):
    def started_as(line):
        commands = [["sh", "-c", "python hook.py codex.json"], line.split()]
        monkeypatch.setattr(ancestry, "_ancestors", lambda: (ancestry.Process(0, command) for command in commands))

    return started_as


def write(file, *records):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return str(file)


def ago(seconds):
    return datetime.fromtimestamp(time.time() - seconds, UTC).isoformat().replace("+00:00", "Z")


def prompt(transcript, text="Go on."):
    return {"session_id": SESSION, "turn_id": "t2", "transcript_path": transcript, "prompt": text}


@pytest.mark.parametrize(
    ("typed", "fired", "expected"),
    [
        (1, None, PERSON),
        (600, None, UNTOLD),
        (600, ("Go on.", 0), MACHINE),
        (2, ("Go on.", 1), MACHINE),
        (1, ("Go on.", 50), PERSON),  # the schedule's prompt was refused, and a person has typed the same
        (600, ("Something else.", 50), UNTOLD),
    ],
)
def test_claude_code_notes_typing_and_schedules(home, monkeypatch, typed, fired, expected):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ATTENDED", "1")
    write(home / ".claude/sessions/7.json", {"sessionId": SESSION, "promptedAt": (time.time() - typed) * 1000})
    earlier = {"type": "system", "subtype": "scheduled_task_fire", "prompt": "Go on.", "timestamp": ago(0)}
    last = [earlier | {"prompt": fired[0], "timestamp": ago(fired[1])}] if fired else []
    transcript = write(home / "transcript.jsonl", earlier, {"type": "assistant"}, *last)
    assert about_prompt("claude-code", prompt(transcript)) == expected | {"headless": False}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({"SESSION_ATTENDED": "0"}, HEADLESS), ({"ENTRYPOINT": "sdk-py"}, HEADLESS), ({"ENTRYPOINT": "cli"}, UNTOLD)],
)
def test_claude_code_tells_its_hooks_whether_it_is_attended(home, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"CLAUDE_CODE_{name}", value)
    assert about_prompt("claude-code", prompt(None)) == expected


@pytest.mark.parametrize(
    ("command", "session", "age", "expected"),
    [
        ("codex app-server --managed-daemon", SESSION, 1, PERSON),
        ("codex app-server --managed-daemon", SESSION, 600, {"trigger": "queue"}),
        ("codex app-server --managed-daemon", "another", 1, {"trigger": "queue"}),
        ("codex exec resume s1", SESSION, 1, HEADLESS),
    ],
)
def test_codex_keeps_what_was_typed_and_names_each_turn_s_trigger(home, started_as, command, session, age, expected):
    started_as(command)
    write(home / ".codex/history.jsonl", {"session_id": session, "ts": time.time() - age, "text": "Go on."})
    start = {"type": "task_started", "turn_id": "t2", "turn_attribution": {"turn_trigger": "queue"}}
    assert about_prompt("codex", prompt(write(home / "rollout.jsonl", {"payload": start}))) == expected


@pytest.mark.parametrize(
    ("options", "typed", "expected"),
    [("--yolo", "Go on.", PERSON), ("", "/fix", PERSON), ("", "Fix it.", UNTOLD), ("--prompt=x", "Go on.", HEADLESS)],
)
def test_gemini_cli_keeps_what_was_typed(home, started_as, options, typed, expected):
    started_as(f"node --max-old-space-size=4096 /usr/bin/gemini {options}")
    history = [{"message": "Go on.", "timestamp": ago(2)}, {"message": typed, "timestamp": ago(1)}]
    (home / "logs.json").write_text(json.dumps(history, indent=2))
    assert about_prompt("gemini-cli", prompt(str(home / "chats/session.jsonl"))) == expected


@pytest.mark.parametrize(
    ("command", "part", "expected"),
    [
        ("opencode", {"text": "Go on."}, PERSON),
        ("opencode", {"text": "From a plugin."}, UNTOLD),
        ("opencode run -s s1", {"text": "Go on."}, HEADLESS),
        ("opencode run -s s1", {"text": "[stallwatch] Stop repeating.", "synthetic": True}, UNTOLD),
    ],
)
def test_opencode_keeps_what_was_typed(home, started_as, command, part, expected):
    started_as(command)
    write(home / ".local/state/opencode/prompt-history.jsonl", {"input": "Go on."})
    assert about_prompt("opencode", {"output": {"parts": [{"type": "text", **part}]}}) == expected


@pytest.mark.parametrize("harness", [harness.name for harness in HARNESSES])
@pytest.mark.parametrize("rubbish", [b"", b"\xff\0[", b'{"sessionId": "s1", "session_id": "s1", "promptedAt": [1]}\n'])
def test_files_of_another_shape_leave_the_author_untold(home, started_as, harness, rubbish):
    started_as("unknown")
    history = ".local/state/opencode/prompt-history.jsonl"
    for name in (".claude/sessions/7.json", ".codex/history.jsonl", "logs.json", history, "chats/log"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(rubbish)
    payload = prompt(str(home / "chats/log")) | {"output": {"parts": [{"type": "text", "text": "Go on."}]}}
    assert about_prompt(harness, payload) == UNTOLD
