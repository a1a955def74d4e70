"""Writes sessions in the Agent Trajectory Interchange Format. What it has no place for is kept in `extra`."""

from collections.abc import Iterable, Iterator

from stallwatch.monitor import events
from stallwatch.monitor.events import Event, in_utc
from stallwatch.monitor.merge.items import Exchange
from stallwatch.monitor.merge.nesting import NestedCalls
from stallwatch.monitor.merge.pairing import Pairing
from stallwatch.monitor.merge.spend import Spend, tokens_in
from stallwatch.monitor.sources.readers.atif_turn import OURS
from stallwatch.monitor.sources.readers.base import Json

_ENVELOPE = set(events.Envelope.model_fields)


def to_atif(events: Iterable[Event]) -> Iterator[Json]:
    """One ATIF v1.7 document for each session, in the order in which they first appear."""
    sessions: dict[str, dict[str, Event]] = {}
    for event in events:
        sessions.setdefault(event.session, {}).setdefault(event.id, event)
    for history in sessions.values():
        yield _Trajectory(list(history.values())).document()


class _Trajectory:
    def __init__(self, history: list[Event]) -> None:
        self._history = history
        self._pairs = _exchanges_by_call(history)
        self._spoken = {event.reply for event in history if isinstance(event, events.Call | events.Message)} - {None}
        self._facts: Json = {}
        self._tools: dict[str, Json] = {}
        self._turns: list[Json] = []
        self._by_reply: dict[str, Json] = {}
        self._current: Json | None = None  # the agent's turn that can take more
        self._batch: int | None = None
        spend = Spend()
        for event in history:
            spend.on_event(event)
        for event in history:
            if not isinstance(event, events.Usage) or (event.origin == spend.origin and not event.total):
                self._add(event)
        # A run's totals include its requests, so only what those lack is written.
        totals = [event for event in history if isinstance(event, events.Usage) and event.total]
        if totals and (rest := tokens_in(spend.lacking)).total:
            self._add(totals[-1].model_copy(update=dict(rest) | dict.fromkeys(("total", "cost_usd", "cache_write_1h"))))

    def document(self) -> Json:
        first, facts = self._history[0], self._facts
        family = next((event for event in self._history if event.parent), first)
        agent = {
            "name": facts.get("harness", "unknown"),
            "version": facts.get("harness_version", "unknown"),
            "model_name": facts.get("model"),
            "tool_definitions": list(self._tools.values()) or None,
            "extra": _told({"parent_session_id": family.parent, "root_session_id": family.root})
            | {OURS: {"type": "session", **facts}},
        }
        turns = self._turns or [{"source": "system", "message": "", "extra": {OURS: {"type": "session"}}}]
        metrics = [turn["metrics"] for turn in turns if "metrics" in turn]
        totals = {
            f"total_{name}": sum(counts)
            for name in ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
            if (counts := [one[name] for one in metrics if name in one])
        }
        return {
            "schema_version": "ATIF-v1.7",
            "session_id": first.session,
            "trajectory_id": first.session,
            "agent": _told(agent),
            "steps": [{"step_id": number, **turn} for number, turn in enumerate(turns, 1)],
            "final_metrics": {**totals, "total_steps": len(turns)},
        }

    def _add(self, event: Event) -> None:
        match event:
            case events.Facts():
                tags = self._facts.get("tags", {}) | (event.tags or {})
                self._facts |= _fields(event, "type", "source") | ({"tags": tags} if tags else {})
            case events.ToolDefinition():
                self._tools[event.name] = {"type": "function", "function": _fields(event, "type")}
            case events.Usage():
                self._usage(event)
            case events.Message(role="agent" | "reasoning"):
                self._words(event)
            case events.Call() if event.id in self._pairs:  # else another origin told of it first
                self._call(self._pairs[event.id])
            case events.Call() | events.Result():
                pass
            case events.Message(role="user"):
                self._begin(event, "user", event.text)
                self._current = None
            case _:
                text = event.text if isinstance(event, events.Message | events.Rule) else f"[{event.type}]"
                extra: Json = {OURS: _fields(event, "text")}
                if isinstance(event, events.Compaction):
                    extra["context_management"] = {"type": "compaction"}
                self._begin(event, "system", text)["extra"] = extra
                if not isinstance(event, events.Message | events.Rule):
                    self._current = None

    def _begin(self, event: Event, source: str, message: str = "") -> Json:
        time = event.time and in_utc(event.time).isoformat()
        self._turns.append(_told({"timestamp": time, "source": source, "message": message}))
        return self._turns[-1]

    def _turn_for(self, event: events.Message | events.Call) -> Json:
        """The turn of the event's reply, unless the conversation has moved on from it."""
        known = self._by_reply.get(event.reply or "")
        if event.reply is None and self._current is self._latest and "tool_calls" not in (self._current or {}):
            known = self._current
        if known is None or not (known is self._current or known is self._latest):
            known = self._begin(event, "agent")
        if event.reply:
            self._by_reply.setdefault(event.reply, known)
        self._current = known
        return known

    @property
    def _latest(self) -> Json | None:
        return self._turns[-1] if self._turns else None

    def _words(self, message: events.Message) -> None:
        turn, field = self._turn_for(message), "message" if message.role == "agent" else "reasoning_content"
        turn[field] = "\n\n".join(filter(None, (turn.get(field), message.text)))

    def _call(self, exchange: Exchange) -> None:
        if self._current and "tool_calls" in self._current and exchange.batch == self._batch:
            turn = self._current
        elif "tool_calls" in (turn := self._turn_for(exchange.call)):
            turn = self._current = self._begin(exchange.call, "agent")
        self._batch = exchange.batch
        calls = turn.setdefault("tool_calls", [])
        id = exchange.call.call_id or f"call-{exchange.number}"
        if any(call["tool_call_id"] == id for call in calls):
            id = f"call-{exchange.number}"
        calls.append({"tool_call_id": id, "function_name": exchange.call.tool, "arguments": exchange.call.args})
        if exchange.result:
            time = exchange.result.time and in_utc(exchange.result.time).isoformat()
            kept = _fields(exchange.result, "call_id", "tool", "args", "output") | _told({"time": time})
            result = {"source_call_id": id, "content": exchange.result.output, "extra": {OURS: kept}}
            turn.setdefault("observation", {"results": []})["results"].append(_told(result))

    def _usage(self, usage: events.Usage) -> None:
        turn = self._by_reply.get(usage.reply or "")
        # Some harnesses tell a request's tokens after its calls, under another id. A run's total has no `context`.
        is_stray = turn is None and usage.reply not in self._spoken and usage.context is not None
        if is_stray and self._current and "metrics" not in self._current:
            turn = self._current
        earlier = (turn or {}).get("metrics", {}).get("extra", {}).get(OURS, {})
        if turn is None or (earlier and earlier.get("reply") != usage.reply):
            turn, earlier = self._begin(usage, "agent"), {}
        if usage.reply:
            self._by_reply[usage.reply] = turn
        told = earlier | _fields(usage, "list_price_usd")
        prompt = [told[name] for name in ("input", "cache_read", "cache_write") if name in told]
        metrics = {
            "prompt_tokens": sum(prompt) if prompt else None,
            "completion_tokens": told.get("output"),
            "cached_tokens": told.get("cache_read"),
            "cost_usd": told.get("cost_usd"),
            "extra": _told({"cache_creation_input_tokens": told.get("cache_write"), OURS: told}),
        }
        turn |= _told({"model_name": told.get("model"), "metrics": _told(metrics)})


def _exchanges_by_call(history: list[Event]) -> dict[str, Exchange]:
    pairing = Pairing()
    nested = NestedCalls()
    exchanges = []
    for event in history:
        is_nested = nested.on_event(event)
        if isinstance(event, events.Call) and not is_nested:
            exchanges += pairing.on_call(event)
        elif isinstance(event, events.Result):
            exchanges += pairing.on_result(event)
    return {exchange.call.id: exchange for exchange in (*exchanges, *pairing.seal())}


def _fields(event: Event, *left_out: str) -> Json:
    return event.model_dump(mode="json", exclude_none=True, exclude=_ENVELOPE | set(left_out))


def _told(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
