import re
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from stallwatch.client.usage import exclusive_tokens
from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.readers.base import Json, Parts, guarded, made_up_session, text_of
from stallwatch.monitor.readers.provider import made_up_reply, tools_of, with_cost
from stallwatch.monitor.text import digest

# Some writers share a total among their turns, and so give fractions.
Tokens = Annotated[int | None, BeforeValidator(lambda count: round(count) if isinstance(count, float) else count)]
Content = str | list[Json] | None
OURS = "stallwatch"
"""Under this key of an `extra`, our writer keeps the fields of an event that ATIF has no place for."""
# Harbor names a trial after its task, but cuts that at 32 characters: a name so long may stand for several.
_TRIAL = re.compile(r"/([^/]{1,30})__[A-Za-z\d]{7}/agent/trajectory[^/]*$")


class _ToolCall(BaseModel):
    tool_call_id: str | None = None
    function_name: str
    arguments: Json | None = None


class _Result(BaseModel):
    source_call_id: str | None = None
    content: Content = None
    subagent_trajectory_ref: list[Json] | None = None
    extra: Json | None = None


class _Observation(BaseModel):
    results: list[_Result] = []


class _Metrics(BaseModel):
    prompt_tokens: Tokens = None
    completion_tokens: Tokens = None
    cached_tokens: Tokens = None
    cost_usd: float | None = None
    extra: Json | None = None


class _Turn(BaseModel):
    """What ATIF calls a step. It may hold any number of calls."""

    source: Literal["system", "user", "agent"]
    timestamp: str | None = None
    model_name: str | None = None
    message: Content = None
    reasoning_content: str | None = None
    tool_calls: list[_ToolCall] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    is_copied_context: bool | None = None
    extra: Json | None = None

    @property
    def results(self) -> list[_Result]:
        return self.observation.results if self.observation else []


class Atif:
    """The Agent Trajectory Interchange Format of Harbor and Terminal-Bench."""

    name: ClassVar[str] = "ATIF"
    document_marks: ClassVar[tuple[str, ...]] = ('"ATIF-v1',)

    def __init__(self, source: str) -> None:
        self._source = source

    @staticmethod
    def recognises(record: Json) -> bool:
        return str(record.get("schema_version")).startswith("ATIF-v1")

    def read(self, record: Json) -> Iterator[Json | UserError]:
        if not record["steps"]:
            return
        session = record.get("session_id") or record.get("trajectory_id") or self._made_up(record["steps"])
        if session is None:
            return
        extra = (record.get("agent") or {}).get("extra") or {}
        family = {"parent": extra.get("parent_session_id"), "root": extra.get("root_session_id")}
        envelope, totals = {"v": 1, "session": session, **family, "origin": "log"}, record.get("final_metrics") or {}
        drafts = list(self._trajectory(record, envelope))
        if not any(isinstance(draft, dict) and draft.get("type") == "usage" for draft in drafts):
            drafts += guarded("`final_metrics`", (usage | envelope for usage in _total(totals, record, session)))
        # The total may include sub-agents, which is right where they are read with it or not at all.
        yield from with_cost(drafts, totals.get("total_cost_usd"))

    def _made_up(self, turns: list[Json]) -> str | None:
        """Only once the agent has replied, since all runs of a task open alike."""
        reply = next((turn for turn in turns if turn.get("source") == "agent"), None)
        opening = reply and (turns[0].get("message"), reply.get("message"), reply.get("tool_calls"))
        return reply and made_up_session("atif", opening, reply.get("timestamp"), self._source) or None

    def _trajectory(self, record: Json, envelope: Json) -> Iterator[Json | UserError]:
        # One session may go on in another file, whose turns count from 1 again. So a position is qualified
        # by how its file opens, up to the agent's first own turn: that part stays the same while the file grows.
        opening, opened, announced = str(record.get("trajectory_id") or ""), False, False
        for number, raw in enumerate(record["steps"], 1):
            try:
                turn = _Turn.model_validate(raw)
            except ValidationError as error:
                yield UserError(f"turn {number} of the trajectory is left out: {first_cause(error)}")
                continue
            if not opened:
                opening = digest(opening, text_of(turn.message), turn.timestamp or "", repr(turn.tool_calls))
            if turn.is_copied_context:
                continue
            id = f"{opening}.{number}"
            parts = [] if announced else list(self._header(record.get("agent") or {}))
            parts += _reply(turn, id) if turn.source == "agent" else _prompt(turn, is_first=number == 1)
            for part, event in parts:
                yield {"time": turn.timestamp, **event, "id": f"{id}.{part}", **envelope}
            opened, announced = opened or turn.source == "agent", True
        family = {"parent": envelope["session"], "root": envelope.get("root") or envelope["parent"]}
        for number, child in enumerate(record.get("subagent_trajectories") or [], 1):
            session = f"{envelope['session']}:{child.get('trajectory_id') or number}"
            yield from self._trajectory(child, {**envelope, **family, "session": session})

    def _header(self, agent: Json) -> Parts:
        trial = _TRIAL.search(self._source)
        facts = {
            "harness": agent.get("name"),
            "harness_version": agent.get("version"),
            "model": agent.get("model_name"),
            "task": trial and trial[1],
        }
        yield "session", {**(_ours(agent.get("extra")) or facts), "type": "session", "source": self._source}
        yield from tools_of(agent.get("tool_definitions"))


def _ours(extra: Json | None) -> Json:
    return dict((extra or {}).get(OURS) or {})


def _prompt(turn: _Turn, is_first: bool) -> Parts:
    text = text_of(turn.message)
    # Terminus marks a compaction only by a system turn that points to its summarisers.
    compacted = "context_management" in (turn.extra or {}) or any(r.subagent_trajectory_ref for r in turn.results)
    if event := _ours(turn.extra):
        yield "event", event | ({"text": text} if event.get("type") in ("message", "rule") else {})
    elif turn.source == "user":
        yield "message", {"type": "message", "role": "user", "text": text}
    elif compacted:
        yield "compaction", {"type": "compaction"}
    elif is_first:
        yield "rule", {"type": "rule", "name": "system prompt", "text": text}
    else:
        yield "message", {"type": "message", "role": "harness", "text": text}


def _reply(turn: _Turn, reply: str) -> Parts:
    if turn.metrics:
        usage = _ours(turn.metrics.extra) or {"model": turn.model_name, **_tokens(turn.metrics)}
        reply = usage.get("reply") or reply
        yield "usage", {"type": "usage", **usage, "reply": reply}
    for role, text in (("reasoning", turn.reasoning_content), ("agent", text_of(turn.message))):
        if text:
            yield role, {"type": "message", "role": role, "text": text, "reply": reply}
    calls = turn.tool_calls or []
    ids = [call.tool_call_id or f"{reply}.{index}" for index, call in enumerate(calls)]
    for index, call in enumerate(calls):
        fields = {"call_id": ids[index], "tool": call.function_name, "args": call.arguments, "reply": reply}
        yield f"call{index}", {"type": "call", **fields}
    if calls:
        yield from _results(turn.results, ids)
    elif turn.results:
        text = "\n".join(text_of(result.content) for result in turn.results)
        yield "observation", {"type": "message", "role": "harness", "text": text}


def _results(results: list[_Result], ids: list[str]) -> Parts:
    outputs: dict[str, list[_Result]] = {}
    for index, result in enumerate(results):
        # Without ids, results go with the calls in order. One screen for a whole batch goes with the last.
        owner = result.source_call_id or ids[index if len(results) == len(ids) else -1]
        outputs.setdefault(owner, []).append(result)
    for index, id in enumerate(ids):
        if id in outputs:
            texts = [text_of(result.content) for result in outputs[id] if result.content is not None]
            told = _ours(outputs[id][-1].extra)
            output = None if told and not texts else "\n".join(texts)
            yield f"result{index}", {**told, "type": "result", "call_id": id, "output": output}


def _total(totals: Json, record: Json, session: str) -> Iterator[Json]:
    """For a run whose turns have no metrics. Each version of the file replaces the total of the last."""
    metrics = _Metrics.model_validate({name.removeprefix("total_"): value for name, value in totals.items()})
    if metrics.prompt_tokens or metrics.completion_tokens or metrics.cost_usd:
        request = {"reply": made_up_reply(session, "total"), "model": (record.get("agent") or {}).get("model_name")}
        yield {"id": f"total.{len(record['steps'])}", "type": "usage", **request, **_tokens(metrics), "context": None}


def _tokens(metrics: _Metrics) -> Json:
    written = (metrics.extra or {}).get("cache_creation_input_tokens")
    tokens = exclusive_tokens(metrics.prompt_tokens, metrics.completion_tokens, metrics.cached_tokens, written)
    return tokens | {"cost_usd": metrics.cost_usd}
