"""A Claude Code transcript. Each block of a reply has a line of its own, with the reply's id and usage."""

import json
from collections.abc import Iterator
from datetime import datetime

from benchmarks.scenarios.story import Step, Story, Turn

from .common import Json, in_shell, stamp


def render(story: Story) -> str:
    lines = []
    for turn in story.turns:
        for time, record in _records(story, turn):
            ids = {"uuid": f"line-{len(lines)}", "parentUuid": f"line-{len(lines) - 1}" if lines else None}
            common = {"sessionId": story.id, "cwd": story.cwd, "version": "2.1.0", "isSidechain": False}
            lines.append(json.dumps({**record, **ids, **common, "timestamp": stamp(time)}, ensure_ascii=False) + "\n")
    return "".join(lines)


def _records(story: Story, turn: Turn) -> Iterator[tuple[datetime, Json]]:
    if turn.role == "compaction":
        yield turn.time, {"type": "system", "subtype": "compact_boundary", "compactMetadata": {"trigger": "auto"}}
        return
    if turn.role == "user":
        yield turn.time, _user(turn.text) | {"isMeta": turn.is_automatic}
        return
    calls = [(step, *_call(story, step)) for step in turn.steps]
    blocks = [{"type": "text", "text": turn.text}] if turn.text or not calls else []
    blocks += [{"type": "tool_use", "id": step.id, "name": name, "input": args} for step, name, args, _ in calls]
    usage = {"input_tokens": turn.context - turn.cached, "cache_read_input_tokens": turn.cached}
    reply = {"id": f"msg_{turn.id}", "model": "claude-sonnet-4-5", "usage": usage | {"output_tokens": turn.written}}
    for block in blocks:
        message = reply | {"content": [block], "stop_reason": "tool_use" if calls else "end_turn"}
        yield turn.time, {"type": "assistant", "message": message}
    for step, name, _, output in calls:
        failed = bool(step.code) and name != "Grep"
        yield turn.end, _user([{"type": "tool_result", "tool_use_id": step.id, "content": output, "is_error": failed}])


def _user(content: str | list[Json]) -> Json:
    return {"type": "user", "message": {"role": "user", "content": content}}


def _call(story: Story, step: Step) -> tuple[str, Json, str]:
    path = f"{story.cwd}/{step.subject}"
    match step.kind:
        case "tool":
            return step.subject, step.args, step.output
        case "read":
            args = {"file_path": path, "offset": step.first, "limit": step.last - step.first + 1}
            return "Read", args, step.lines(step.first, step.last, "{}\t{}")
        case "write":
            return "Write", {"file_path": path, "content": step.text}, f"File created successfully at: {path}"
        case "edit":
            missing = f"<tool_use_error>String to replace not found in file.\nString: {step.old}</tool_use_error>"
            answer = missing if step.code else f"The file {path} has been updated successfully."
            return "Edit", {"file_path": path, "old_string": step.old, "new_string": step.new}, answer
        case "search":
            return "Grep", {"pattern": step.subject, "output_mode": "content"}, step.output or "No matches found"
    command, output, code = in_shell(step)
    return "Bash", {"command": command}, f"Exit code {code}\n{output}" if code else output
