"""Made-up logs of the harnesses that stallwatch knows and does not read."""

from tests.support.runs import lines
from tests.support.trajectory import document

_TIME = "2026-05-31T23:50:00Z"
_DETAILS = "<environment_details>\n# Current Mode\n<slug>code</slug>\n</environment_details>"
_ROO = [
    {"role": "user", "content": [{"type": "text", "text": "Hello."}, {"type": "text", "text": _DETAILS}]},
    {"role": "assistant", "content": "<execute_command><command>make</command></execute_command>"},
]

UNREAD_LOGS = [
    ("a fork of Cline", document(_ROO)),
    ("a fork of Cline", lines(*_ROO)),
    ("Cline's window", lines([{"ts": 1, "type": "say", "say": "text", "text": "Build it."}])),
    ("Cursor in plain text", b"user:\n<user_query>\nBuild it.\n</user_query>\n"),
    ("Aider", b"\n# aider chat started at 2026-05-31 23:50:00\n\n#### Build it.\n"),
    ("Antigravity", lines({"step_index": 0, "source": "MODEL", "type": "X", "status": "DONE", "created_at": _TIME})),
    ("Kiro CLI", lines({"version": "v1", "kind": "Prompt", "data": {"message_id": "m", "content": []}})),
]
