"""Codex. What needs input or output lies outside the engine, in client/connect/harnesses/codex.py."""

from stallwatch.monitor.sources.harness import Harness, Header, Hooks, RunFiles, Telemetry
from stallwatch.monitor.sources.harnesses.codex import hooks
from stallwatch.monitor.sources.harnesses.codex.exec_log import CodexExec
from stallwatch.monitor.sources.harnesses.codex.rollout import CodexRollout
from stallwatch.monitor.sources.replies import BEFORE_A_CALL, STOP_ONLY, WORDS_ONLY, ReplyDialect


def _header(first_line: object) -> Header | None:
    match first_line:
        case {"type": "session_meta", "payload": {"id": str(thread)}}:
            return Header(thread, is_stream=False)
        case {"type": "thread.started", "thread_id": str(thread)}:
            return Header(thread, is_stream=True)
    return None


HARNESS = Harness(
    name="codex",
    formats=(CodexRollout, CodexExec),
    # A thread has its rollout, perhaps a packed or archived copy, and the output of each `exec --json`.
    run_files=RunFiles(("payload", "thread_id"), _header),
    hooks=Hooks(
        translate=hooks.translate,
        replies=ReplyDialect(
            moments={"PreToolUse": BEFORE_A_CALL, "PostToolUse": WORDS_ONLY, "Stop": STOP_ONLY},
            words=hooks.reply,
            notes={"stop": "Only its daemon can end a turn of Codex. Without one, each of its calls is denied."},
        ),
    ),
    telemetry=Telemetry(("codex_otel.", "codex."), f"{__name__}.telemetry:translate"),
    usual_steps=40,
)
