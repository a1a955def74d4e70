"""Codex's rollout. In code mode a step is a call within a script, and the model has seen only the script."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from stallwatch.batch.attribution.runners.conversations.cutting import Conversation, Exchange, Json, Place, Side
from stallwatch.batch.runs.trajectory import LoggedStep, ToolCall

PROVIDER = "stallwatch"
_RAW_TOOLS = ("apply_patch", "exec")  # they take text, and no arguments
_REPORT = re.compile(
    r"Message Type: FINAL_ANSWER\n(?:.*\n){0,3}?Sender: (\S{1,300})"
    r"|<subagent_notification>\s*\{\s*\"agent_(?:id|path)\":\s*\"([^\"]{1,300})"
)
_GIVES_A_TASK = ("followup_task", "send_input")


class Rollout(Conversation):
    """A thread of Codex."""

    @property
    def session(self) -> str:
        return str(self.records[0]["payload"]["id"])

    @property
    def effort(self) -> str | None:
        efforts = [_payload(record).get("effort") for record in self.records if record.get("type") == "turn_context"]
        return next((effort for effort in reversed(efforts) if isinstance(effort, str) and effort.isalpha()), None)

    def _places(self) -> dict[str, Place]:
        match self.records:
            case [{"type": "session_meta", "payload": {"id": str(id)}}, *_] if re.fullmatch(r"[\da-f-]{36}", id):
                pass
            case _:
                return {}
        places: dict[str, Place] = {}
        scripts: list[str] = []  # that have not been answered
        within: dict[str, str] = {}  # for each call of a script, that script
        searches = []
        for number, record in enumerate(self.records):
            item = _item(record)
            id = str(item.get("call_id") or item.get("id"))
            if str(item.get("type")).endswith("_call"):
                places[id] = Place(number, number)
                scripts += [id] if item.get("name") in ("exec", "wait") else []
                searches += [places[id]] if item["type"] == "web_search_call" and not item.get("id") else []
            elif str(item.get("type")).endswith("_output") and id in places:
                places[id] = places[id]._replace(result=number)
                scripts = [script for script in scripts if script != id]
            elif inner := _inner_call(record):
                places[inner] = Place(number, number)
                within |= {inner: scripts[0]} if scripts else {}
        # The reader makes up an id for a search that has none.
        places |= dict(zip((id for id in self.ids if id.startswith("search-")), searches, strict=False))
        return places | {inner: places[script] for inner, script in within.items()}

    def _side(self, record: Json) -> Side | None:
        item = _item(record)
        if not item:
            return "input" if record.get("type") == "compacted" else None
        is_the_model_s = item.get("role") == "assistant" or str(item.get("type")).endswith(("_call", "reasoning"))
        return "model" if is_the_model_s else "input"

    def _written(self, exchanges: Iterable[Exchange]) -> Iterator[Json]:
        facts = self.trajectory.facts
        header = {"id": str(uuid.uuid5(uuid.NAMESPACE_OID, self.trajectory.session)), "timestamp": _now()}
        header |= {"cwd": facts.get("cwd") or "/", "originator": "codex_exec", "source": "exec", "cli_version": "0.0.0"}
        yield _record("session_meta", header | {"history_mode": "paginated"}) | {"ordinal": 0}
        for prompts, said, id, call, step in exchanges:
            items = [_message("user", "input_text", prompt) for prompt in prompts]
            items += [_message("assistant", "output_text", said)] if said else []
            request = call_item(call, id)
            items += [request, {"type": f"{request['type']}_output", "call_id": id, "output": _output(step)}]
            yield from (_record("response_item", item) for item in items)

    def _without_later_steps(self, prefix: int, end: int) -> Iterator[Json]:
        later = {number for place in self.places[prefix:] for number in place}
        later_ids = set(self.ids[prefix:])
        for number, record in enumerate(self.records[:end]):
            if number not in later:
                if _inner_call(record) not in later_ids:
                    yield record
                continue
            # A script that the prefix ends in is written anew, with the calls that are part of the prefix.
            kept = zip(self.trajectory.steps[:prefix], self.places, strict=False)
            steps = [step for step, place in kept if number in place]
            if steps and self._side(record) == "model":
                whole = self.trajectory.originals.whole
                calls = [ToolCall(tool=step.call.tool, args=whole(step.call.args)) for step in steps]
                yield record | {
                    "payload": _item(record) | ({"input": script_of(calls)} if "input" in _item(record) else {})
                }
            elif steps:
                yield record | {"payload": _item(record) | {"output": "\n".join(map(_output, steps))}}

    def _late_reports(self, end: int) -> Iterator[Json]:
        answers = "\n".join(str(_item(record).get("output")) for record in self.records[:end])
        tasks_given = ""
        heard = set()
        for record in self.records[end:]:
            item = _item(record)
            if item.get("name") in _GIVES_A_TASK:
                tasks_given += str(item.get("arguments"))
            if (sender := _sender(item)) and sender not in heard:
                heard.add(sender)
                if f'"{sender}"' in answers and f'{sender.rpartition("/")[2]}"' not in tasks_given:
                    yield record

    def _resumable(self, records: Sequence[Json]) -> list[Json]:
        """The thread's own settings would name the user's provider, and perhaps a dearer tier."""
        header, *rest = (record for record in records if _payload(record).get("type") != "thread_settings_applied")
        records = [header | {"payload": header["payload"] | {"model_provider": PROVIDER}}, *rest]
        first = header.get("ordinal")
        if not isinstance(first, int):
            return records
        return [record | {"ordinal": number} for number, record in enumerate(records, first)]


def call_item(call: ToolCall, id: str) -> Json:
    """A call as the model makes it."""
    if call.tool in _RAW_TOOLS and isinstance(call.args.get("input"), str):
        return {"type": "custom_tool_call", "call_id": id, "name": call.tool, "input": call.args["input"]}
    return {"type": "function_call", "call_id": id, "name": call.tool, "arguments": json.dumps(call.args)}


def script_of(calls: Sequence[ToolCall]) -> str:
    """
    >>> script_of([ToolCall(tool="exec_command", args={"cmd": "ls"})])
    'text(await tools.exec_command({"cmd": "ls"}))'
    """
    arguments = (call.args.get("input") if call.tool in _RAW_TOOLS else call.args for call in calls)
    lines = (f"text(await tools.{call.tool}({json.dumps(one)}))" for call, one in zip(calls, arguments, strict=True))
    return ";\n".join(lines)


def _output(step: LoggedStep) -> str:
    status = step.result.exit_code if step.result else None
    return (step.output or "") if status is None else f"Process exited with code {status}\nOutput:\n{step.output or ''}"


def _payload(record: Json) -> Json:
    payload = record.get("payload")
    return payload if isinstance(payload, dict) else {}


def _item(record: Json) -> Json:
    """Empty unless it is part of what the model is sent."""
    return _payload(record) if record.get("type") == "response_item" else {}


def _inner_call(record: Json) -> str | None:
    match record:
        case {"payload": {"type": "item_completed", "item": {"id": str(id)}}} if id.startswith("exec-"):
            return id
    return None


def _sender(item: Json) -> str | None:
    """The sub-agent whose last words it brings."""
    match item:
        case {"content": [{"type": "input_text", "text": str(text)}, *_]} if report := _REPORT.match(text):
            return report[1] or report[2]
    return None


def _message(role: str, kind: str, text: str) -> Json:
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}


def _record(kind: str, payload: Json) -> Json:
    return {"timestamp": _now(), "type": kind, "payload": payload}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
