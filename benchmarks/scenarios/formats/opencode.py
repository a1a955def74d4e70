"""An OpenCode export. A command that fails is `completed`, with its code in the metadata."""

from collections.abc import Iterator

from benchmarks.scenarios.story import Step, Story, Turn

from .common import Json, document, in_shell


def render(story: Story) -> str:
    session = f"ses_{story.hex(26)}"
    messages: list[Json] = []
    for turn in story.turns:
        for info, parts in _messages(story, turn):
            ids = {"sessionID": session, "messageID": f"msg_{len(messages):04}{turn.id}"}
            parts = [{**part, "id": f"prt_{story.hex(26)}", **ids} for part in parts]
            messages.append({"info": {**info, "id": ids["messageID"], "sessionID": session}, "parts": parts})
    time = {"created": _times(story.turns[0])[0], "updated": _times(story.turns[-1])[1]}
    info = {"id": session, "projectID": story.hex(40), "directory": story.cwd, "version": "1.4.3", "time": time}
    return document({"info": info, "messages": messages})


def _times(turn: Turn) -> tuple[int, int]:
    return int(turn.time.timestamp() * 1000), int(turn.end.timestamp() * 1000)


def _messages(story: Story, turn: Turn) -> Iterator[tuple[Json, list[Json]]]:
    start, end = _times(turn)
    text = [{"type": "text", "text": turn.text, "synthetic": turn.is_automatic}] if turn.text else []
    if turn.role != "agent":
        parts: list[Json] = text if turn.role == "user" else [{"type": "compaction", "auto": True}]
        yield {"role": "user", "time": {"created": start}, "agent": "build"}, parts
    if turn.role != "user":
        cache = {"read": turn.cached, "write": 0}
        tokens = {"input": turn.context - turn.cached, "output": turn.written, "reasoning": 0, "cache": cache}
        reason = "tool-calls" if turn.steps else "stop"
        info = {"role": "assistant", "modelID": "claude-sonnet-4-5", "providerID": "anthropic", "finish": reason}
        spent = {"cost": 0, "tokens": tokens}
        tools = [_part(story, step, {"start": start, "end": end}) for step in turn.steps]
        yield (
            {**info, **spent, "time": {"created": start, "completed": end}, "summary": turn.role == "compaction"},
            [{"type": "step-start"}, *text, *tools, {"type": "step-finish", "reason": reason, **spent}],
        )


def _part(story: Story, step: Step, time: Json) -> Json:
    tool, args, output = _call(story, step)
    if step.kind in ("edit", "tool") and step.code:
        state: Json = {"status": "error", "error": output}
    else:
        state = {"status": "completed", "output": output, "metadata": {"exit": step.code} if tool == "bash" else {}}
    return {"type": "tool", "tool": tool, "callID": step.id, "state": {**state, "input": args, "time": time}}


def _call(story: Story, step: Step) -> tuple[str, Json, str]:
    path = f"{story.cwd}/{step.subject}"
    match step.kind:
        case "tool":
            return step.subject, step.args, step.output
        case "read":
            total, lines = len(step.text.splitlines()), step.lines(step.first, step.last, "{}: {}")
            more = f"Showing lines {step.first}-{step.last} of {total}. Use offset={step.last + 1} to continue."
            note = more if step.last < total else f"End of file - total {total} lines"
            args = {"filePath": path, "offset": step.first, "limit": step.last - step.first + 1}
            return "read", args, f"<path>{path}</path>\n<type>file</type>\n<content>\n{lines}\n\n({note})\n</content>"
        case "write":
            return "write", {"filePath": path, "content": step.text}, "Wrote file successfully."
        case "edit":
            answer = "Could not find oldString in the file." if step.code else "Edit applied successfully."
            return "edit", {"filePath": path, "oldString": step.old, "newString": step.new}, answer
        case "search":
            hits = [hit.split(":", 2) for hit in step.output.splitlines()]
            listing = "".join("\n{}/{}:\n  Line {}: {}".format(story.cwd, *hit) for hit in hits)
            return (
                "grep",
                {"pattern": step.subject},
                f"Found {len(hits)} matches{listing}" if hits else "No files found",
            )
    command, output, _ = in_shell(step)
    verb = story.random.choice(["Run", "Execute", "Try", "Call"])
    return "bash", {"command": command, "description": f"{verb} {command.split()[0]}"}, output
