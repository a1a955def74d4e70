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


def to_atif(all_events: Iterable[Event]) -> Iterator[Json]:
    """One ATIF v1.7 document for each session, in the order in which they first appear."""
    sessions: dict[str, dict[str, Event]] = {}
    for event in all_events:
        sessions.setdefault(event.session, {}).setdefault(event.id, event)
    for history in sessions.values():
        yield _Trajectory(list(history.values())).document()


class _Trajectory:
    """The events of one session, gathered into ATIF's turns."""

    def __init__(self, history: list[Event]) -> None:
        self._history = history
        self._exchanges = _exchanges_by_call(history)
        self._replies = {event.reply for event in history if isinstance(event, events.Call | events.Message)} - {None}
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
                self._on_event(event)
        self._add_remainder(spend)

    def document(self) -> Json:
        first = self._history[0]
        facts = self._facts
        family = next((event for event in self._history if event.parent), first)
        relatives = _without_none({"parent_session_id": family.parent, "root_session_id": family.root})
        agent = {
            "name": facts.get("harness", "unknown"),
            "version": facts.get("harness_version", "unknown"),
            "model_name": facts.get("model"),
            "tool_definitions": list(self._tools.values()) or None,
            "extra": relatives | {OURS: {"type": "session", **facts}},
        }
        turns = self._turns or [{"source": "system", "message": "", "extra": {OURS: {"type": "session"}}}]
        return {
            "schema_version": "ATIF-v1.7",
            "session_id": first.session,
            "trajectory_id": first.session,
            "agent": _without_none(agent),
            "steps": [{"step_id": number, **turn} for number, turn in enumerate(turns, 1)],
            "final_metrics": _final_metrics(turns),
        }

    def _add_remainder(self, spend: Spend) -> None:
        """A run's totals include its requests, so only what those lack is written."""
        totals = [event for event in self._history if isinstance(event, events.Usage) and event.total]
        lacking = tokens_in(spend.lacking)
        if totals and lacking.total:
            cleared = {"total": None, "cost_usd": None, "cache_write_1h": None}
            self._on_usage(totals[-1].model_copy(update=dict(lacking) | cleared))

    def _on_event(self, event: Event) -> None:
        match event:
            case events.Facts():
                tags = self._facts.get("tags", {}) | (event.tags or {})
                self._facts |= _fields(event, "type", "source")
                if tags:
                    self._facts["tags"] = tags
            case events.ToolDefinition():
                self._tools[event.name] = {"type": "function", "function": _fields(event, "type")}
            case events.Usage():
                self._on_usage(event)
            case events.Message(role="agent" | "reasoning"):
                self._on_text(event)
            case events.Call() if event.id in self._exchanges:  # else another origin told of it first
                self._on_call(self._exchanges[event.id])
            case events.Call() | events.Result():
                pass
            case events.Message(role="user"):
                self._begin(event, "user", event.text)
                self._current = None
            case events.Message() | events.Rule():
                self._begin_system_turn(event, event.text)
            case _:
                self._begin_system_turn(event, f"[{event.type}]")
                self._current = None

    def _begin(self, event: Event, source: str, message: str = "") -> Json:
        turn = _without_none({"timestamp": _timestamp(event), "source": source, "message": message})
        self._turns.append(turn)
        return turn

    def _begin_system_turn(self, event: Event, text: str) -> None:
        turn = self._begin(event, "system", text)
        turn["extra"] = {OURS: _fields(event, "text")}
        if isinstance(event, events.Compaction):
            turn["extra"]["context_management"] = {"type": "compaction"}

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

    def _on_text(self, message: events.Message) -> None:
        turn = self._turn_for(message)
        field = "message" if message.role == "agent" else "reasoning_content"
        turn[field] = "\n\n".join(filter(None, (turn.get(field), message.text)))

    def _turn_for_batch(self, exchange: Exchange) -> Json:
        """A turn holds the calls of one batch."""
        if self._current and "tool_calls" in self._current and exchange.batch == self._batch:
            return self._current
        turn = self._turn_for(exchange.call)
        if "tool_calls" in turn:
            turn = self._begin(exchange.call, "agent")
            self._current = turn
        return turn

    def _on_call(self, exchange: Exchange) -> None:
        turn = self._turn_for_batch(exchange)
        self._batch = exchange.batch
        calls = turn.setdefault("tool_calls", [])
        id = exchange.call.call_id or f"call-{exchange.number}"
        if any(call["tool_call_id"] == id for call in calls):
            id = f"call-{exchange.number}"
        calls.append({"tool_call_id": id, "function_name": exchange.call.tool, "arguments": exchange.call.args})
        if exchange.result:
            time = _timestamp(exchange.result)
            kept = _fields(exchange.result, "call_id", "tool", "args", "output") | _without_none({"time": time})
            result = {"source_call_id": id, "content": exchange.result.output, "extra": {OURS: kept}}
            turn.setdefault("observation", {"results": []})["results"].append(_without_none(result))

    def _on_usage(self, usage: events.Usage) -> None:
        turn = self._by_reply.get(usage.reply or "")
        # Some harnesses tell a request's tokens after its calls, under another id. A run's total has no `context`.
        is_stray = turn is None and usage.reply not in self._replies and usage.context is not None
        if is_stray and self._current and "metrics" not in self._current:
            turn = self._current
        earlier = (turn or {}).get("metrics", {}).get("extra", {}).get(OURS, {})
        if turn is None or (earlier and earlier.get("reply") != usage.reply):
            turn = self._begin(usage, "agent")
            earlier = {}
        if usage.reply:
            self._by_reply[usage.reply] = turn
        fields = earlier | _fields(usage, "list_price_usd")
        turn |= _without_none({"model_name": fields.get("model"), "metrics": _metrics(fields)})


def _metrics(usage: Json) -> Json:
    prompt = [usage[name] for name in ("input", "cache_read", "cache_write") if name in usage]
    metrics = {
        "prompt_tokens": sum(prompt) if prompt else None,
        "completion_tokens": usage.get("output"),
        "cached_tokens": usage.get("cache_read"),
        "cost_usd": usage.get("cost_usd"),
        "extra": _without_none({"cache_creation_input_tokens": usage.get("cache_write"), OURS: usage}),
    }
    return _without_none(metrics)


def _final_metrics(turns: list[Json]) -> Json:
    totals = {}
    for name in ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd"):
        amounts = [turn["metrics"][name] for turn in turns if name in turn.get("metrics", {})]
        if amounts:
            totals[f"total_{name}"] = sum(amounts)
    return totals | {"total_steps": len(turns)}


def _timestamp(event: Event) -> str | None:
    return in_utc(event.time).isoformat() if event.time else None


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


def _without_none(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
