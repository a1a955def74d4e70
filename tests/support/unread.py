"""Made-up logs of the harnesses that stallwatch knows and does not read."""

from tests.support.runs import lines
from tests.support.trajectory import document

_TIME = "2026-05-31T23:50:00Z"
_INIT = {"type": "system", "subtype": "init", "session_id": "s", "cwd": "/srv", "model": "m"}
_TEXT = [{"type": "text", "text": "Hello."}]
_CLINE = [
    {"role": "user", "content": [{"type": "text", "text": "<task>\nBuild it.\n</task>"}]},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "execute_command", "input": {}}]},
    {"role": "user", "content": [{"type": "text", "text": "[execute_command for 'make'] Result:"}, *_TEXT]},
]
_ROO = [
    {"role": "user", "content": [*_TEXT, {"type": "text", "text": "<environment_details>\n</environment_details>"}]},
    {"role": "assistant", "content": "<execute_command><command>make</command></execute_command>"},
]
_QWEN = {"uuid": "u", "parentUuid": None, "sessionId": "s", "type": "user", "message": {"parts": [{"text": "Hi."}]}}

UNREAD_LOGS = [
    ("Qwen Code", lines(_QWEN)),
    ("Qwen Code", lines(_INIT | {"tools": [], "qwen_code_version": "0.21.6"})),
    ("Cline", lines(_CLINE)),
    ("Cline", document(_CLINE)),
    ("Cline", document(_ROO)),
    ("Cline", lines([{"ts": 1, "type": "say", "say": "text", "text": "Build it."}])),
    ("Cline", document({"sessionId": "s", "messages": [{"role": "assistant", "content": _TEXT, "modelInfo": {}}]})),
    ("Copilot CLI", lines({"type": "session.start", "data": {"sessionId": "s"}, "id": "1", "parentId": None})),
    ("Pi", lines({"type": "session", "version": 3, "id": "s", "timestamp": _TIME, "cwd": "/srv"})),
    ("Cursor", lines(_INIT | {"apiKeySource": "login"})),
    ("Cursor", lines({"role": "user", "message": {"content": _TEXT}})),
    ("Cursor", b"user:\n<user_query>\nBuild it.\n</user_query>\n"),
    ("Aider", b"\n# aider chat started at 2026-05-31 23:50:00\n\n#### Build it.\n"),
    ("Antigravity", lines({"step_index": 0, "source": "MODEL", "type": "X", "status": "DONE", "created_at": _TIME})),
    ("Kiro CLI", lines({"version": "v1", "kind": "Prompt", "data": {"message_id": "m", "content": []}})),
]
