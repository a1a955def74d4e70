"""Hooks without call ids do not say which agent makes a call. Only the nesting shows that it is a sub-agent's."""

from stallwatch.monitor.events import Call, Result
from stallwatch.monitor.operations import Action, interpret


class NestedCalls:
    """Knows the calls that such hooks report inside a call that started a sub-agent. They are not the parent's."""

    def __init__(self) -> None:
        self._depth = 0

    @property
    def is_inside(self) -> bool:
        return self._depth > 0

    def on_call(self, call: Call, action: Action) -> bool:
        """Says whether the call is a sub-agent's."""
        if call.origin != "hook" or call.call_id:
            return False
        is_nested = self.is_inside
        if action.operation == "spawn":
            self._depth += 1
        return is_nested

    def on_result(self, result: Result, cwd: str | None) -> None:
        if not self.is_inside or result.origin != "hook" or result.call_id or not result.tool:
            return
        if interpret(result.tool, result.args or {}, cwd).operation == "spawn":
            self._depth -= 1
