"""Copilot CLI's events. A command that fails has succeeded, and its result names a new shell each time."""

from collections.abc import Iterator

from benchmarks.scenarios.story import Step, Story, Turn

from .common import Json, has_failed, in_shell, json_lines, stamp


def render(story: Story) -> str:
    start = {"sessionId": story.id, "copilotVersion": "1.0.102", "context": {"cwd": story.cwd}}
    events = [{"type": "session.start", "data": start, "timestamp": stamp(story.turns[0].time)}]
    for turn in story.turns:
        for kind, data in _events(story, turn):
            time = turn.end if kind.endswith(("_complete", "_end")) else turn.time
            events.append({"type": kind, "data": data, "timestamp": stamp(time)})
    return json_lines(event | {"id": f"event-{number}", "parentId": None} for number, event in enumerate(events))


def _events(story: Story, turn: Turn) -> Iterator[tuple[str, Json]]:
    if turn.role == "compaction":
        yield "session.compaction_complete", {"success": True, "summaryContent": turn.text}
        return
    if turn.role == "user":
        yield "user.message", {"content": turn.text, "isAutopilotContinuation": turn.is_automatic}
        return
    reply = {"model": "gpt-5-mini", "apiCallId": turn.id}
    tokens = {"inputTokens": turn.context, "cacheReadTokens": turn.cached, "outputTokens": turn.written}
    yield "session.usage_record", {"usage": reply | tokens}
    calls = [(step, *_call(story, step)) for step in turn.steps]
    requests = [{"toolCallId": step.id, "name": name, "arguments": args} for step, name, args, _ in calls]
    yield "assistant.message", reply | {"content": turn.text, "toolRequests": requests}
    for step, name, args, output in calls:
        yield "tool.execution_start", {"toolCallId": step.id, "toolName": name, "arguments": args}
        ending = (
            {"error": {"message": output, "code": "failure"}} if has_failed(step) else {"result": {"content": output}}
        )
        yield "tool.execution_complete", {"toolCallId": step.id, "success": not has_failed(step), **ending}
    yield "assistant.turn_end", {}


def _call(story: Story, step: Step) -> tuple[str, Json, str]:
    path = f"{story.cwd}/{step.subject}"
    match step.kind:
        case "tool":
            return step.subject, step.args, step.output
        case "read":
            return "view", {"path": path, "view_range": [step.first, step.last]}, step.lines(step.first, step.last)
        case "write":
            return (
                "create",
                {"path": path, "file_text": step.text},
                f"Created file {path} with {len(step.text)} characters",
            )
        case "edit":
            answer = "No match found" if step.code else f"File {path} updated with changes."
            return "edit", {"path": path, "old_str": step.old, "new_str": step.new}, answer
        case "search":
            return "grep", {"pattern": step.subject, "paths": story.cwd}, step.output or "No matches found."
    command, output, code = in_shell(step)
    args = {"command": command, "description": f"Attempt {story.number(1, 999)}"}
    return "bash", args, f"{output}\n<shellId: {story.number(0, 999)} completed with exit code {code or 0}>"
