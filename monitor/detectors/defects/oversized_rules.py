"""Fixed instructions crowd out the work."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

_SPECIFICATION = re.compile(r"(?i)(?:\b|_)(?:spec(?:ification)?s?|rfc\d*|openapi|swagger|prd|requirements)(?:\b|_)")
# These are loaded for every task, so a task that mentions one does not make it a specification.
_STANDING = re.compile(r"(?i)(?:CLAUDE|AGENTS|GEMINI|MEMORY|SKILL|copilot-instructions)(?:\.\w+)?\.md|\.\w+rules")


@dataclass(frozen=True)
class OversizedRulesParameters:
    """How the fixed part of the context is estimated, and when it is too large."""

    characters_a_token: int = 3
    """As in code and logs, which are dense, so that no part of a long task is taken for rules."""
    notable: float = 0.25
    """The share of the window from which the fixed part is a finding. This is ProcBench's cut-off."""


class OversizedRules(DefectDetector):
    """Watches how much of the context window is taken before the work begins.

    The evidence is the share of the window that rules and tool definitions fill, without the documents that the task
    needs. Few logs show all rules and tools, so the first request, less the conversation so far, counts if it is more.
    """

    name = "oversized_rules"
    description = "Rules and tool definitions take too much of the window."
    remedy = "Shorten the rule files, and switch off the tools and MCP servers that this project does not need."
    charge = Charge.WINDOW
    dimension = "context"
    warning_evidence = 0.25
    subscribes_to = (items.Prompt, items.Text, items.RuleLoaded, items.ModelRequest)
    parameters: ClassVar = OversizedRulesParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._rule_tokens: Mapping[str, int] = {}
        self._needed_rules: set[str] = set()
        self._opening_characters = 0
        """Those of the conversation before the first request."""
        self._fixed_in_first_request: int | None = None
        self._first_batch: int | None = None
        self._is_past_first_reply = False
        self._was_reported = False
        self._was_exempted = False

    def on_item(self, item: Item) -> Iterable[Finding]:
        awaits_first_request = self._fixed_in_first_request is None
        match item:
            case items.RuleLoaded():
                self._rule_tokens = item.tokens_in_force
            case items.Prompt() | items.Text(role="summary" | "harness") if awaits_first_request:
                self._opening_characters += item.size
            case items.ModelRequest() if awaits_first_request and item.usage.context:
                self._fixed_in_first_request = self._fixed_part_of(item.usage.context)
        if isinstance(item, items.Prompt | items.RuleLoaded):
            self._needed_rules = {rule for rule in self._rule_tokens if self._is_needed(rule)}
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        # A harness may give a request's size only after all the calls of its reply.
        self._first_batch = self._first_batch or step.batch
        if step.batch != self._first_batch:
            self._is_past_first_reply = True
        window = self.conversation.window
        if not window or not (self._rule_tokens or self._fixed_in_first_request):
            return
        tool_tokens = sum(self.conversation.tools.values())
        fixed = max(sum(self._rule_tokens.values()) + tool_tokens, self._fixed_in_first_request or 0)
        needed = sum(self._rule_tokens.get(rule, 0) for rule in self._needed_rules)
        self.value = min(1, (fixed - needed) / window)

        if self.value >= self.parameters.notable:
            if not self._was_reported:
                self._was_reported = True
                yield self.finding(step.number, self._why(fixed, tool_tokens, window))
        elif fixed >= self.parameters.notable * window and not self._was_exempted:
            self._was_exempted = True
            why = self._why(fixed, tool_tokens, window)
            yield self.finding(step.number, why, exempt="the task needs a whole specification")

    def _fixed_part_of(self, first_request: int) -> int:
        # A log that opens in mid-conversation does not show how much of its first request is history.
        if not self.conversation.turn or self._is_past_first_reply or self.conversation.facts.continued:
            return 0
        return max(0, first_request - self._opening_characters // self.parameters.characters_a_token)

    def _is_needed(self, rule: str) -> bool:
        """It is a document that the task names, or a specification where the task speaks of one."""
        if rule in self._needed_rules:
            return True  # a later prompt such as "go on" does not end the need
        prompt = self.conversation.prompt
        file = posixpath.basename(rule)
        is_named = "." in file and file in prompt and not _STANDING.fullmatch(file)
        return is_named or bool(_SPECIFICATION.search(rule) and _SPECIFICATION.search(prompt))

    def _why(self, fixed: int, tool_tokens: int, window: int) -> str:
        why = f"Instructions and tools take ~{fixed:,} tokens, {fixed / window:.0%} of the window of {window:,}"
        parts = {f"`{excerpt(rule[-60:], 60)}`": tokens for rule, tokens in self._rule_tokens.items()}
        parts["tools"] = tool_tokens
        largest = max(parts, key=lambda part: parts[part])
        if parts[largest] > fixed / 3:
            why += f"; most goes to {largest} (~{parts[largest]:,})"
        return f"{why}."
