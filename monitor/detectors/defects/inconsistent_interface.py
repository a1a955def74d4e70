"""Like tools take unlike parameters, and the agent mixes them up."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.operations import interpret
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

TOOLS = 128
PARAMETERS = 32
CALLS = 6  # of one kind, over which the share is taken
UNLIKE = 0.3
_VERBS = {
    verb: kind
    for kind, verbs in {
        "read": "read get fetch view open load show cat retrieve extract describe",
        "search": "search find query lookup grep locate",
        "list": "list ls",
        "edit": "edit update modify set replace patch write save put create add insert append",
        "delete": "delete remove cancel",
        "run": "run execute exec",
    }.items()
    for verb in verbs.split()
}
_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}
_REFUSED = re.compile(
    r"(?i)validation ?error|-32602|unexpected keyword|missing \d* ?(?:required|field|param|arg)|additional propert"
    r"|(?:invalid|unknown|unexpected|unrecognized|required|incorrect|malformed) (?:tool |type for )?"
    r"(?:param|arg|field|propert|input|key\b)"
    r"|(?:param|arg|field|propert)\w{0,30} .{0,60}(?:is required|is missing|not allowed|must be|should be)"
    r"|params\S{0,200} must"
    r"|failed to parse (?:function )?arg|invalid.type|expected (?:an? )?(?:string|number|integer|array|object|boolean)"
)
_BAD_FLAG = re.compile(r"(?i)(?:unrecognized|unknown|invalid|illegal) (?:option|flag|argument|predicate)")


@dataclass(slots=True)
class _Tool:
    kind: str
    parameters: set[str] = field(default_factory=set)
    """Names with their types, from its schema or else from the calls that it accepted."""
    has_schema: bool = False
    last_step: int | None = None


class InconsistentInterface(DefectDetector):
    """How far two tools of one kind differ in their parameters × the share of such calls that were malformed."""

    name = "inconsistent_interface"
    description = "Tools of one kind take different arguments, and calls get refused."
    dimension = "tool_ecosystem"
    warning_evidence = 0.35
    subscribes_to = (events.ToolDefinition,)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._tools: Recent[str, _Tool] = Recent(TOOLS)
        self._refusals: dict[str, deque[bool]] = {}

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, events.ToolDefinition) and isinstance(
            given := (item.parameters or {}).get("properties"), dict
        ):
            self.value = self.value or 0.0
            if kind := _kind(item.name):
                typed = {f"{name}: {_stated_type(schema)}" for name, schema in list(given.items())[:PARAMETERS]}
                known = self._tools.get(item.name)
                self._tools.swap(item.name, _Tool(kind, typed, True, known.last_step if known else None))
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        args = step.exchange.call.args
        # Some harnesses flag no errors, so a short answer is read for one too.
        answer = (
            step.output[:600] if step.result.failure or step.result.status is None and step.result_tokens < 100 else ""
        )
        if step.action.in_shell and step.action.subject:
            if _BAD_FLAG.search(answer):
                yield self.finding(step.number, f"`{step.summary}` has a wrong flag.", exempt="a shell utility's flags")
            return
        tool = self._tools.get(step.tool) or _Tool(_kind(step.tool))
        if not tool.kind or not step.result.digest:
            return
        self._tools.swap(step.tool, tool)
        refused, tool.last_step = bool(_REFUSED.search(answer)), step.number
        given = {f"{name}: {_TYPES.get(type(value))}" for name, value in list(args.items())[:PARAMETERS]}
        if not (refused or tool.has_schema or len(tool.parameters) >= PARAMETERS):
            tool.parameters |= given
        calls = self._refusals.setdefault(tool.kind, deque(maxlen=CALLS))
        calls.append(refused)
        if self.value is not None and not refused:
            return
        like = [(name, t) for name, t in self._tools.items() if t.kind == tool.kind and t is not tool and t.parameters]
        if not like:
            return
        self.value = 0.0
        if not refused:
            return
        foreign = given - tool.parameters
        name, other = max(
            like, key=lambda entry: (len(entry[1].parameters & foreign), len(entry[1].parameters & given))
        )
        unlike = 1 - len(tool.parameters & other.parameters) / len(tool.parameters | other.parameters)
        # Without a schema we cannot tell which parameter is wrong, unless the other tool takes them all.
        if unlike >= UNLIKE and (given <= other.parameters or (tool.parameters and foreign & other.parameters)):
            self.value = unlike * sum(calls) / max(len(calls), CALLS // 2)
            mixed = ", ".join(sorted(foreign & other.parameters or given)[:3])
            why = (
                f"{excerpt(step.tool, 60)} refused a call with `{excerpt(mixed, 80)}`, as {excerpt(name, 60)} takes it."
            )
            yield self.finding(step.number, why, [other.last_step] if other.last_step else [])


def _kind(tool: str) -> str:
    """By what it is known to do, or else by the verb in its name."""
    if (operation := interpret(tool, {}).operation) in _VERBS:
        return _VERBS[operation]
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", tool[-100:].rpartition("__")[2]).lower()
    return next((_VERBS[word] for word in re.split(r"[\W_]", name) if word in _VERBS), "")


def _stated_type(schema: Any) -> str:
    stated = schema.get("type") if isinstance(schema, dict) else None
    stated = stated[0] if isinstance(stated, list) and stated else stated
    return str(stated).lower().replace("integer", "number")[:20]
