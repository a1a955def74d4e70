"""Fixed instructions crowd out the work."""

import re
from collections.abc import Iterable, Iterator

from stallwatch.monitor import events
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.scorecard.conversation import Conversation, tokens_of
from stallwatch.monitor.scorecard.detector import Detector, Observation
from stallwatch.monitor.text import excerpt

NOTABLE = 0.25  # of the window; ProcBench's cut-off
RULES = 64
DENSE = 3  # characters to a token in code and logs, so that no part of a long task is taken for rules
_SPECIFICATION = re.compile(r"(?i)(?:\b|_)(?:spec(?:ification)?s?|rfc\d*|openapi|swagger|prd|requirements)(?:\b|_)")
# These are loaded for every task, so a task that mentions one does not make it a specification.
_STANDING = re.compile(r"(?i)(?:CLAUDE|AGENTS|GEMINI|MEMORY|SKILL|copilot-instructions)(?:\.\w+)?\.md|\.\w+rules")


class OversizedRules(Detector):
    """The share of the window that is taken before the work begins.

    Few logs show all rules and tools, so the first request, less the conversation so far, counts where it is more.
    """

    name = "oversized_rules"
    hears = (events.Message, events.Rule, events.Usage)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._by_origin: dict[str, Recent[str, int]] = {}
        self._talk = 0
        """Characters of conversation before the first request."""
        self._opening: int | None = None
        self._first_batch: int | None = None
        self._is_past_first_reply = False
        self._needed: set[str] = set()
        self._reported: set[bool] = set()

    def hear(self, event: events.Event) -> Iterable[Finding]:
        match event:
            case events.Rule():
                rules = self._by_origin.setdefault(event.origin, Recent(RULES))
                rules.swap(event.name, tokens_of(event.size or len(event.text)))
            case events.Message(role="user" | "summary" | "harness") if self._opening is None:
                self._talk += event.size or len(event.text)
            case events.Usage(context=int(context)) if self._opening is None and context:
                # A log that opens in mid-conversation does not show how much of its first request is history.
                is_first = self.conversation.turn and not (
                    self._is_past_first_reply or self.conversation.facts.continued
                )
                self._opening = max(0, context - self._talk // DENSE) if is_first else 0
        if isinstance(event, events.Rule) or (isinstance(event, events.Message) and event.role == "user"):
            # A later prompt such as "go on" does not end the need.
            names = (name for rules in self._by_origin.values() for name in rules)
            self._needed = {name for name in names if name in self._needed or self._is_needed(name)}
        return ()

    def observe(self, seen: Observation) -> Iterator[Finding]:
        # Codex tells a request's size only after all the calls of its reply.
        self._first_batch = self._first_batch or seen.step.batch
        self._is_past_first_reply |= seen.step.batch != self._first_batch
        window, tools = self.conversation.window, sum(self.conversation.tools.values())
        # One origin's system prompt may hold another's rule files, so they are not added.
        rules: dict[str, int] = max(self._by_origin.values(), key=lambda sizes: sum(sizes.values()), default={})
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
            yield self.finding(seen.step.number, why, exempt=None if counts else "the task needs a whole specification")

    def _is_needed(self, rule: str) -> bool:
        """A document that the task names, or a specification where the task speaks of one."""
        prompt, file = self.conversation.prompt, rule.rpartition("/")[2]
        is_named = "." in file and file in prompt and not _STANDING.fullmatch(file)
        return is_named or bool(_SPECIFICATION.search(rule) and _SPECIFICATION.search(prompt))
