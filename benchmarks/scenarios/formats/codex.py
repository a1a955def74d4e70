"""A Codex rollout. It has no error flag: the exit code is in each output's header."""

import json
from collections.abc import Iterator
from datetime import datetime
from difflib import ndiff

from benchmarks.scenarios.story import Step, Story

from .common import Json, in_shell, stamp


def render(story: Story) -> str:
    records = ({"timestamp": stamp(time), "type": kind, "payload": payload} for time, kind, payload in _records(story))
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _records(story: Story) -> Iterator[tuple[datetime, str, Json]]:
    start, process, total = story.turns[0].time, story.number(1000, 99999), dict[str, int]()
    yield start, "session_meta", {"id": story.id, "cwd": story.cwd, "cli_version": "0.118.0", "source": "cli"}
    for turn in story.turns:
        if turn.role == "compaction":
            yield turn.time, "compacted", {"message": turn.text, "replacement_history": []}
            yield turn.time, "event_msg", {"type": "context_compacted"}
        elif turn.is_automatic:
            text = f'<codex_internal_context source="goal">\n{turn.text}\n</codex_internal_context>'
            yield turn.time, "event_msg", {"type": "task_started", "turn_id": turn.id}
            yield turn.time, "response_item", _message("user", "input_text", text)
        elif turn.role == "user":
            yield turn.time, "event_msg", {"type": "task_started", "turn_id": turn.id, "model_context_window": 258400}
            yield turn.time, "turn_context", {"turn_id": turn.id, "cwd": story.cwd, "model": "gpt-5.4"}
            yield turn.time, "response_item", _message("user", "input_text", turn.text)
            yield turn.time, "event_msg", {"type": "user_message", "message": turn.text}
        else:
            if turn.text:
                yield turn.time, "event_msg", {"type": "agent_message", "message": turn.text}
                yield turn.time, "response_item", _message("assistant", "output_text", turn.text)
            calls = [(step.id, *_call(story, step, process)) for step in turn.steps]
            for call_id, call, _ in calls:
                yield turn.time, "response_item", {**call, "call_id": call_id}
            for call_id, call, output in calls:
                yield (
                    turn.end,
                    "response_item",
                    {"type": f"{call['type']}_output", "call_id": call_id, "output": output},
                )
            last = {"input_tokens": turn.context, "cached_input_tokens": turn.cached, "output_tokens": turn.written}
            last["total_tokens"] = turn.context + turn.written
            total = {name: total.get(name, 0) + count for name, count in last.items()}
            info = {"total_token_usage": total, "last_token_usage": last}
            yield turn.end, "event_msg", {"type": "token_count", "info": info}
            if not turn.steps:
                yield turn.end, "event_msg", {"type": "task_complete", "last_agent_message": turn.text}


def _message(role: str, kind: str, text: str) -> Json:
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def _function(name: str, args: Json) -> Json:
    return {"type": "function_call", "name": name, "arguments": json.dumps(args, ensure_ascii=False)}


def _call(story: Story, step: Step, process: int) -> tuple[Json, str]:
    if step.kind == "tool":
        return _function(step.subject, step.args), step.output
    if step.kind in ("edit", "write"):
        return _patch(story, step)
    command, output, code = in_shell(step)
    state = f"running with session ID {process}" if code is None else f"exited with code {code}"
    header = f"Chunk ID: {story.hex(6)}\nWall time: {step.seconds:.4f} seconds\nProcess {state}\n"
    answer = f"{header}Original token count: {len(output) // 4}\nOutput:\n{output}"
    wait = {"yield_time_ms": max(1, int(step.seconds) // 5 * 5) * 1000}
    if step.kind == "keys":
        return _function("write_stdin", {"session_id": process, "chars": command and command + "\n", **wait}), answer
    return _function("exec_command", {"cmd": command, "workdir": story.cwd, **wait}), answer


def _patch(story: Story, step: Step) -> tuple[Json, str]:
    changes = ndiff(step.old.splitlines(), step.new.splitlines())
    body = "\n".join(line[0] + line[2:] for line in changes if line[0] != "?")
    mark, head = (
        ("A", f"Add File: {step.subject}") if step.kind == "write" else ("M", f"Update File: {step.subject}\n@@")
    )
    patch = f"*** Begin Patch\n*** {head}\n{body}\n*** End Patch\n"
    call = {"type": "custom_tool_call", "status": "completed", "name": "apply_patch", "input": patch}
    if step.code:
        problem = f"Failed to find expected lines in {story.cwd}/{step.subject}:\n{step.old}"
        return call, f"apply_patch verification failed: {problem}"
    output = f"Success. Updated the following files:\n{mark} {step.subject}\n"
    return call, json.dumps({"output": output, "metadata": {"exit_code": 0, "duration_seconds": 0.0}})
