"""A run as its labeller sees it. It holds what the log says, and nothing that a detector has worked out."""

import json
import re

from stallwatch.monitor import events
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.merger import Merger

LARGE = 4000  # characters of a result, from which its size is given
SLOW = 120  # seconds of a call, from which they are given
CONTEXT_EVERY = 10  # steps
_FOLDERS = re.compile(r"(?:/[\w.@+-]+){2,}/(?=[\w.@+-]+/[\w.@+-]+)")
_RULER = re.compile(r"([-=_*#~^])\1{3,}")
_UNSHOWN_ARGUMENTS = ("description", "workdir", "timeout", "yield_time_ms", "max_output_tokens")


class View:
    """Writes a line for each step. `width` multiplies the characters that are kept of each text."""

    def __init__(self, width=1):
        self._width = width
        self._first_call = {}
        self._first_result = {}
        self._said = ""
        self._context = None

    def lines(self, history):
        own = [event for event in history if event.session == history[0].session]
        merger = Merger("")
        merged = [item for event in own for item in merger.push(event)] + list(merger.seal())
        yield _heading(merger, merged)
        for item in merged:
            if line := self._line_of(item):
                yield line
        if self._said:
            yield f"agent: {self._ends(self._said, 150, 50)}"

    def _line_of(self, item):
        match item:
            case items.Exchange():
                return self._step(item)
            case items.Prompt():
                closing = f"agent: {self._ends(self._said, 80, 40)}\n" if self._said else ""
                self._said = ""
                return f"{closing}PERSON: {self._ends(item.text, 260, 40)}"
            case items.Text(role="agent"):
                self._said = item.text
            case items.Text(role="reasoning"):
                self._said = self._said or item.text
            case items.Text(role="harness"):
                return f"harness: {self._ends(item.text, 50, 0)}"
            case items.Interrupted():
                return "PERSON INTERRUPTS"
            case items.Compacted():
                return "COMPACTION"
            case items.ModelRequest():
                self._context = item.usage.context or self._context
        return None

    def _step(self, exchange):
        number = exchange.number
        call = exchange.call
        arguments = {name: value for name, value in call.args.items() if name not in _UNSHOWN_ARGUMENTS}
        called = self._first_call.setdefault(json.dumps([call.tool, arguments], sort_keys=True), number)
        answered = self._first_result.setdefault(exchange.output, number)
        said = self._said.removeprefix("THOUGHT:").partition("```")[0] or str(call.args.get("description", ""))
        self._said = ""

        words = re.sub(r"^cd /\S+ && ", "", " ".join(map(str, arguments.values())))
        tool = "$" if exchange.action.in_shell else call.tool
        asked = f"={called}" if called < number else f"{tool} {self._ends(words, 64, 26)}"
        answer = f"={answered}" if answered < number and exchange.output else self._ends(exchange.output, 34, 46)
        if said.strip():
            is_repeat = called < number and answered < number
            asked = f"“{self._ends(said, 20 if is_repeat else 64, 0)}” {asked}"
        return " ".join([str(number), asked, "→", *self._notes(exchange), answer])

    def _notes(self, exchange):
        result = exchange.result
        if self._context and exchange.number % CONTEXT_EVERY == 1:
            yield f"[context {self._context / 1000:.0f}k]"
        if result is None:
            yield "[no result]"
            return
        if result.status not in (None, "ok") or result.exit_code:
            yield f"[{result.status or 'error'}]"
        size = result.size or len(exchange.output)
        if size >= LARGE:
            yield f"[{size / 4000:.0f}k tokens]"
        seconds = result.duration
        if seconds is None and result.time and exchange.call.time:
            seconds = (events.in_utc(result.time) - events.in_utc(exchange.call.time)).total_seconds()
        if seconds and seconds >= SLOW:
            yield f"[{seconds / 60:.0f} min]"

    def _ends(self, text, head, tail):
        head *= self._width
        tail *= self._width
        text = _RULER.sub(r"\1\1", _FOLDERS.sub("…/", " ".join(text.split())))
        return text if len(text) <= head + tail + 1 else f"{text[:head]}…{text[len(text) - tail :]}"


def _heading(merger, merged):
    offered = {item.name for item in merged if isinstance(item, events.ToolDefinition)}
    used = {item.call.tool for item in merged if isinstance(item, items.Exchange)}
    requests = [item.usage for item in merged if isinstance(item, items.ModelRequest) and item.usage.context]
    parts = [merger.info.harness or "unknown harness", f"tools: {' '.join(sorted(offered | used))[:400]}"]
    if requests:
        window = merger.info.facts.context_window or requests[0].list_window or "unknown"
        parts.append(f"first request {requests[0].context} tokens, window {window}")
    return "; ".join(parts)
