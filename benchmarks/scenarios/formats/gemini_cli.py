"""A Gemini CLI chat. A command that fails still has the status `success`."""

from benchmarks.scenarios.story import Step, Story, Turn

from .common import Json, document, in_shell, stamp


def render(story: Story) -> str:
    times = {"startTime": stamp(story.turns[0].time), "lastUpdated": stamp(story.now)}
    messages = [_message(story, turn) for turn in story.turns]
    return document(
        {"sessionId": story.id, "projectHash": story.hex(64), **times, "messages": messages, "kind": "main"}
    )


def _message(story: Story, turn: Turn) -> Json:
    message: Json = {"id": turn.id, "timestamp": stamp(turn.time)}
    if turn.role == "user":
        return message | {"type": "user", "content": [{"text": turn.text}]}
    tokens = {"input": turn.context, "output": turn.written, "cached": turn.cached, "thoughts": 0}
    message |= {"type": "gemini", "content": turn.text, "tokens": tokens, "model": "gemini-2.5-pro"}
    for step in turn.steps:
        name, args, output = call_of(story, step)
        failed = step.kind in ("edit", "tool") and step.code
        response = {"id": step.id, "name": name, "response": {"error" if failed else "output": output}}
        call = {"id": step.id, "name": name, "args": args, "result": [{"functionResponse": response}]}
        outcome = {"status": "error" if failed else "success", "timestamp": stamp(turn.end)}
        message.setdefault("toolCalls", []).append(call | outcome)
    return message


def call_of(story: Story, step: Step) -> tuple[str, Json, str]:
    file, path = {"file_path": step.subject}, f"{story.cwd}/{step.subject}"
    match step.kind:
        case "tool":
            return step.subject, step.args, step.output
        case "read":
            whole = step.first == 1 and step.last == len(step.text.splitlines())
            window = {} if whole else {"start_line": step.first, "end_line": step.last}
            return "read_file", file | window, step.lines(step.first, step.last)
        case "write":
            return "write_file", file | {"content": step.text}, f"Successfully wrote to file: {path}."
        case "edit":
            done = f"Successfully modified file: {path} (1 replacements)."
            failed = f"Failed to edit, 0 occurrences found for old_string in {path}. No edits made."
            return "replace", file | {"old_string": step.old, "new_string": step.new}, failed if step.code else done
        case "search":
            hits = [hit.split(":", 2) for hit in step.output.splitlines()]
            found = f"Found {len(hits)} matches" if hits else "No matches found"
            listing = "".join("\n---\nFile: {}\nL{}: {}".format(*hit) for hit in hits)
            return (
                "grep_search",
                {"pattern": step.subject},
                f'{found} for pattern "{step.subject}" in path ".".{listing}',
            )
    command, output, code = in_shell(step)
    status = f"Exit Code: {code}\n" if code else ""
    answer = f"Output: {output or '(empty)'}\n{status}Process Group PGID: {story.number(2000, 99999)}"
    return "run_shell_command", {"command": command}, answer
