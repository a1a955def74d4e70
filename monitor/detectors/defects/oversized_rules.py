"""Fixed instructions crowd out the work."""

import re
from collections.abc import Iterable, Iterator, Mapping

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

NOTABLE = 0.25  # of the window; ProcBench's cut-off
DENSE = 3  # characters to a token in code and logs, so that no part of a long task is taken for rules
_SPECIFICATION = re.compile(r"(?i)(?:\b|_)(?:spec(?:ification)?s?|rfc\d*|openapi|swagger|prd|requirements)(?:\b|_)")
# These are loaded for every task, so a task that mentions one does not make it a specification.
_STANDING = re.compile(r"(?i)(?:CLAUDE|AGENTS|GEMINI|MEMORY|SKILL|copilot-instructions)(?:\.\w+)?\.md|\.\w+rules")


class OversizedRules(DefectDetector):
    """The share of the window that is taken before the work begins.

    Few logs show all rules and tools, so the first request, less the conversation so far, counts where it is more.
    """

    name = "oversized_rules"
    description = "Rules and tool definitions take too much of the window."
    dimension = "context"
    warning_evidence = 0.25
    subscribes_to = (items.Prompt, items.Text, items.RuleLoaded, items.ModelRequest)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._rules: Mapping[str, int] = {}
        """The tokens of each."""
        self._talk = 0
        """Characters of conversation before the first request."""
        self._opening: int | None = None
        self._first_batch: int | None = None
        self._is_past_first_reply = False
        self._needed: set[str] = set()
        self._reported: set[bool] = set()

    def on_item(self, item: Item) -> Iterable[Finding]:
        match item:
            case items.RuleLoaded():
                self._rules = item.tokens_in_force
            case items.Prompt() | items.Text(role="summary" | "harness") if self._opening is None:
                self._talk += item.size
            case items.ModelRequest() if self._opening is None and item.usage.context:
                self._opening = self._fixed_part_of(item.usage.context)
        if isinstance(item, items.Prompt | items.RuleLoaded):
            # A later prompt such as "go on" does not end the need.
            self._needed = {name for name in self._rules if name in self._needed or self._is_needed(name)}
        return ()

    def _fixed_part_of(self, first_request: int) -> int:
        # A log that opens in mid-conversation does not show how much of its first request is history.
        if not self.conversation.turn or self._is_past_first_reply or self.conversation.facts.continued:
            return 0
        return max(0, first_request - self._talk // DENSE)

    def on_step(self, step: Step) -> Iterator[Finding]:
        # Codex tells a request's size only after all the calls of its reply.
        self._first_batch = self._first_batch or step.batch
        self._is_past_first_reply |= step.batch != self._first_batch
        window, tools = self.conversation.window, sum(self.conversation.tools.values())
        rules = self._rules
        if not window or not (rules or self._opening):
            return
        fixed = max(sum(rules.values()) + tools, self._opening or 0)
        self.value = min(1, (fixed - sum(rules.get(name, 0) for name in self._needed)) / window)
        counts = self.value >= NOTABLE
        if fixed >= NOTABLE * window and counts not in self._reported:
            self._reported.add(counts)
            parts = {f"`{excerpt(name[-60:], 60)}`": size for name, size in rules.items()} | {"tools": tools}
            largest = max(parts, key=parts.__getitem__)
            why = f"Instructions and tools take ~{fixed:,} tokens, {fixed / window:.0%} of the window of {window:,}"
            why += f"; most goes to {largest} (~{parts[largest]:,})." if parts[largest] * 3 > fixed else "."
            yield self.finding(step.number, why, exempt=None if counts else "the task needs a whole specification")

    def _is_needed(self, rule: str) -> bool:
        """A document that the task names, or a specification where the task speaks of one."""
        prompt, file = self.conversation.prompt, rule.rpartition("/")[2]
        is_named = "." in file and file in prompt and not _STANDING.fullmatch(file)
        return is_named or bool(_SPECIFICATION.search(rule) and _SPECIFICATION.search(prompt))
