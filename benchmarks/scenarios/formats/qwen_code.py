"""A Qwen Code chat. A command's result repeats the command, and names a new process each time."""

from collections.abc import Iterator

from benchmarks.scenarios.story import Step, Story, Turn

from . import gemini_cli
from .common import Json, has_failed, in_shell, json_lines, stamp


def render(story: Story) -> str:
    records = (record for turn in story.turns for record in _records(story, turn))
    common = {"sessionId": story.id, "cwd": story.cwd, "version": "0.24.4"}
    return json_lines({"uuid": f"line-{number}", **common, **record} for number, record in enumerate(records))


def _records(story: Story, turn: Turn) -> Iterator[Json]:
    time = {"timestamp": stamp(turn.time)}
    words: list[Json] = [{"text": turn.text}] if turn.text else []
    if turn.role == "compaction":
        yield time | {"type": "system", "subtype": "chat_compression", "systemPayload": {"info": {}}}
        return
    if turn.role == "user":
        yield time | {"type": "user", "subtype": "cron" if turn.is_automatic else None, "message": {"parts": words}}
        return
    calls = [(step, *_call(story, step)) for step in turn.steps]
    parts = words + [{"functionCall": {"id": step.id, "name": name, "args": args}} for step, name, args, _ in calls]
    usage = {
        "promptTokenCount": turn.context,
        "cachedContentTokenCount": turn.cached,
        "candidatesTokenCount": turn.written,
    }
    yield time | {"type": "assistant", "model": "qwen3-coder-plus", "message": {"parts": parts}, "usageMetadata": usage}
    for step, name, _, output in calls:
        is_error = has_failed(step) or (name == "run_shell_command" and step.code)
        answer = {"id": step.id, "name": name, "response": {"error" if is_error else "output": output}}
        yield {
            "timestamp": stamp(turn.end),
            "type": "tool_result",
            "message": {"parts": [{"functionResponse": answer}]},
        }


def _call(story: Story, step: Step) -> tuple[str, Json, str]:
    """Its other tools are Gemini CLI's, from which it was forked."""
    name, args, output = gemini_cli.call_of(story, step)
    if name != "run_shell_command":
        return "edit" if name == "replace" else name, args, output
    command, output, code = in_shell(step)
    head = f"Command: {command}\nDirectory: (root)\nOutput: {output or '(empty)'}\nError: (none)"
    return (
        name,
        args,
        f"{head}\nExit Code: {code or 0}\nSignal: (none)\nProcess Group PGID: {story.number(2000, 99999)}",
    )
