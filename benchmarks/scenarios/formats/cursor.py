"""What Cursor's command line prints. Only the result of an edit shows what it has replaced."""

from collections.abc import Iterator

from benchmarks.scenarios.story import Step, Story, Turn

from .common import Json, in_shell, json_lines, milliseconds


def render(story: Story) -> str:
    lines: list[Json] = [{"type": "system", "subtype": "init", "apiKeySource": "login", "cwd": story.cwd}]
    lines += [line for turn in story.turns for line in _lines(story, turn)]
    return json_lines(line | {"session_id": story.id} for line in lines)


def _lines(story: Story, turn: Turn) -> Iterator[Json]:
    words = {"message": {"content": [{"type": "text", "text": turn.text}]}}
    reply = {"model_call_id": turn.id, "timestamp_ms": milliseconds(turn.time)}
    if turn.role == "user":
        yield words | {"type": "user", "timestamp_ms": milliseconds(turn.time)}
    elif turn.role == "agent":
        yield words | reply | {"type": "assistant"}
    for step in turn.steps:
        name, args, result = _call(story, step)
        line = reply | {"type": "tool_call", "call_id": step.id}
        call = {"args": args | {"toolCallId": step.id}}
        yield line | {"subtype": "started", "tool_call": {f"{name}ToolCall": call}}
        ending = {"subtype": "completed", "timestamp_ms": milliseconds(turn.end)}
        yield line | ending | {"tool_call": {f"{name}ToolCall": call | {"result": result}}}


def _call(story: Story, step: Step) -> tuple[str, Json, Json]:
    path = f"{story.cwd}/{step.subject}"
    match step.kind:
        case "tool":
            outcome = {"content": [{"text": {"text": step.output}}], "isError": bool(step.code)}
            return "mcp", {"name": step.subject, "args": step.args}, {"success": outcome}
        case "read":
            args = {"path": path, "offset": step.first, "limit": step.last - step.first + 1}
            return "read", args, {"success": {"content": step.lines(step.first, step.last)}}
        case "edit" if step.code:
            error = {"modelVisibleError": "The string to replace was not found in the file."}
            return "edit", {"path": path, "streamContent": step.new}, {"error": error}
        case "edit" | "write":
            lines = step.text.splitlines()
            lines[step.first - 1 : step.first + step.new.count("\n")] = step.old.splitlines()
            before = "\n".join(lines) + "\n" * step.text.endswith("\n") if step.kind == "edit" else None
            files = {"beforeFullFileContent": before, "afterFullFileContent": step.text}
            return "edit", {"path": path, "streamContent": step.new}, {"success": files | {"message": f"Wrote {path}"}}
    command, output, code = in_shell(step)
    outcome = {"exitCode": code, "stdout": output, "stderr": "", "executionTime": story.number(5, 5000)}
    return "shell", {"command": command, "simpleCommands": []}, {"failure" if code else "success": outcome}
