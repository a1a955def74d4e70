"""Claude Code's transcript, in which each line of the conversation names the one before it."""

import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from stallwatch.batch.attribution.runners.conversations.cutting import Conversation, Exchange, Json, Place, Side

_REPORT = re.compile(r"<task-notification>.{0,1000}?<tool-use-id>([\w-]{1,200})</tool-use-id>", re.DOTALL)
# Of the lines beside the conversation, only these bear on what the model reads. The others may point past the cut.
_KEPT_ASIDES = ("content-replacement",)


class Transcript(Conversation):
    """A session of Claude Code."""

    @property
    def effort(self) -> str | None:
        efforts = [record.get("effort") for record in self.records if self._side(record) == "model"]
        return next((effort for effort in reversed(efforts) if isinstance(effort, str) and effort.isalpha()), None)

    def _places(self) -> dict[str, Place]:
        places: dict[str, Place] = {}
        for number, record in enumerate(self.records):
            if "parentUuid" not in record or not self._side(record):  # a stream's lines have no parent
                continue
            for block in _blocks(record):
                if block.get("type") == "tool_use":
                    places.setdefault(_call_of(block), Place(number, number))
                elif (place := places.get(_call_of(block))) and place.result == place.call:
                    places[_call_of(block)] = place._replace(result=number)
        places.pop("", None)
        return places

    def _side(self, record: Json) -> Side | None:
        if record.get("isSidechain"):
            return None
        return "model" if record.get("type") == "assistant" else "input" if record.get("type") == "user" else None

    def _written(self, exchanges: Iterable[Exchange]) -> Iterator[Json]:
        parent = None
        for message in _messages(exchanges, self.trajectory.facts.get("model") or "unknown"):
            line = _line(message, parent)
            parent = line["uuid"]
            yield line

    def _without_later_steps(self, prefix: int, end: int) -> Iterator[Json]:
        later = set(self.ids[prefix:])
        heirs: dict[str, str | None] = {}  # for each line that is dropped, the one that takes its place as a parent
        for record in self.records[:end]:
            if "uuid" not in record:
                if record.get("type") in _KEPT_ASIDES:
                    yield record
                continue
            parent = record.get("parentUuid")
            record = record | {"parentUuid": heirs.get(parent, parent) if parent else None}
            blocks = [block for block in _blocks(record) if _call_of(block) not in later]
            if len(blocks) == len(_blocks(record)):
                yield record
            elif blocks:
                yield record | {"message": record["message"] | {"content": blocks}}
            else:
                heirs[record["uuid"]] = record["parentUuid"]

    def _late_reports(self, end: int) -> Iterator[Json]:
        waiting = {id for id, place in zip(self.ids, self.places, strict=True) if place.result < end}
        for number, record in enumerate(self.records):
            text = _prompt_in(record)
            if (report := _REPORT.match(text)) and report[1] in waiting:
                waiting.remove(report[1])
                if number >= end:
                    yield _line({"role": "user", "content": text}, None) | {
                        "origin": {"kind": "task-notification"},
                        "late": True,
                    }

    def _resumable(self, records: Sequence[Json]) -> list[Json]:
        """Claude Code refuses to edit a file that is newer than its reading of it, and the restored files are new."""
        now = datetime.now(UTC)
        lines = []
        last = None
        for number, record in enumerate(records):
            time = (now + timedelta(milliseconds=number)).isoformat(timespec="milliseconds").replace("+00:00", "Z")
            line = record | {"timestamp": time, "sessionId": self.session}
            if line.pop("late", False):
                line["parentUuid"] = last
            if "uuid" in line and not line.get("isSidechain"):
                last = line["uuid"]
            lines.append(line)
        return lines

    @property
    def session(self) -> str:
        """A UUID, as Claude Code demands."""
        return str(uuid.uuid5(uuid.NAMESPACE_OID, self.trajectory.session))


def _messages(exchanges: Iterable[Exchange], model: str) -> Iterator[Json]:
    for prompts, said, id, call, step in exchanges:
        yield from ({"role": "user", "content": prompt} for prompt in prompts)
        words = [{"type": "text", "text": said}] if said else []
        content = [*words, {"type": "tool_use", "id": id, "name": call.tool, "input": call.args}]
        usage = {"input_tokens": 0, "output_tokens": 0}
        reply = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": model, "usage": usage}
        yield reply | {"content": content, "stop_reason": "tool_use"}
        output = step.output or ""
        if status := step.result and step.result.exit_code:
            output = f"Exit code {status}\n{output}"
        is_error = bool(status or (step.result and step.result.status not in (None, "ok")))
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": is_error}
        yield {"role": "user", "content": [result]}


def _line(message: Json, parent: str | None) -> Json:
    envelope = {"parentUuid": parent, "uuid": str(uuid.uuid4()), "isSidechain": False}
    return envelope | {"type": message["role"], "message": message}


def _blocks(record: Json) -> list[Json]:
    match record:
        case {"message": {"content": list(blocks)}}:
            return [block for block in blocks if isinstance(block, dict)]
    return []


def _call_of(block: Json) -> str:
    """The id of the call that it makes or answers."""
    return str((block.get("id") if block.get("type") == "tool_use" else block.get("tool_use_id")) or "")


def _prompt_in(record: Json) -> str:
    match record:
        case {"isSidechain": True}:
            return ""
        case {"type": "user", "message": {"content": str(text) | [{"text": str(text)}]}}:
            return text
        case {"attachment": {"type": "queued_command", "prompt": str(text)}}:
            return text
    return ""
