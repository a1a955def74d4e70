"""A session of Pi, or of OpenClaw, which has other tools for commands and flags fewer failures."""

import json
from collections.abc import Iterator

from benchmarks.scenarios.story import Step, Story, Turn

from .common import Json, has_failed, in_shell, json_lines, milliseconds, stamp


def render(story: Story, shell: str = "bash") -> str:
    lines = [
        {"type": "session", "version": 3, "id": story.id, "timestamp": stamp(story.turns[0].time), "cwd": story.cwd}
    ]
    for turn in story.turns:
        for entry in _entries(turn, shell):
            lines.append({"timestamp": stamp(turn.time), **entry, "id": f"{len(lines):08x}", "parentId": None})
    return json_lines(lines)


def render_openclaw(story: Story) -> str:
    return render(story, shell="exec")


def _entries(turn: Turn, shell: str) -> Iterator[Json]:
    time = {"timestamp": milliseconds(turn.time)}
    if turn.role == "compaction":
        yield {"type": "compaction", "summary": turn.text, "firstKeptEntryId": turn.id, "tokensBefore": turn.context}
        return
    if turn.role == "user":
        source = {"provenance": {"kind": "internal_system"}} if turn.is_automatic and shell == "exec" else {}
        yield {"type": "message", "message": {"role": "user", "content": turn.text, **time, **source}}
        return
    calls = [(step, *_call(step, shell)) for step in turn.steps]
    content: list[Json] = [{"type": "text", "text": turn.text}]
    content += [{"type": "toolCall", "id": step.id, "name": name, "arguments": args} for step, name, args, _ in calls]
    usage = {"input": turn.context - turn.cached, "cacheRead": turn.cached, "output": turn.written}
    reply = {"model": "gpt-5.5", "usage": usage, "stopReason": "toolUse" if calls else "stop"}
    yield {"type": "message", "message": {"role": "assistant", "content": content, **reply, **time}}
    for step, name, _, output in calls:
        result = {"role": "toolResult", "toolCallId": step.id, "toolName": name, "timestamp": milliseconds(turn.end)}
        yield {"type": "message", "timestamp": stamp(turn.end), "message": result | _result(step, name, output, shell)}


def _result(step: Step, tool: str, output: str, shell: str) -> Json:
    if tool == "exec":
        ending = f"\n\n(Command exited with code {step.code})" if step.code else ""
        return {"content": output + ending, "details": {"status": "completed", "exitCode": step.code}, "isError": False}
    if tool == "bash":
        ending = f"\n\nCommand exited with code {step.code}" if step.code else ""
        return {"content": (output or "(no output)") + ending, "isError": bool(step.code)}
    if shell == "exec" and has_failed(step):
        details = {"status": "error", "tool": tool, "error": output}
        return {"content": json.dumps(details), "details": details, "isError": False}
    return {"content": [{"type": "text", "text": output}], "isError": has_failed(step)}


def _call(step: Step, shell: str) -> tuple[str, Json, str]:
    path = step.subject
    match step.kind:
        case "tool":
            return step.subject, step.args, step.output
        case "read":
            args = {"path": path, "offset": step.first, "limit": step.last - step.first + 1}
            return "read", args, step.lines(step.first, step.last)
        case "write":
            return "write", {"path": path, "content": step.text}, f"Successfully wrote to {path}"
        case "edit":
            missing = f"Could not find the exact text in {path}. The old text must match exactly."
            answer = missing if step.code else f"Successfully replaced 1 block(s) in {path}."
            return "edit", {"path": path, "edits": [{"oldText": step.old, "newText": step.new}]}, answer
    command, output, _ = in_shell(step)
    return shell, {"command": command}, output
