"""The system prompt and the rule files that an agent has been given."""

from stallwatch.monitor.events import Rule
from stallwatch.monitor.merge.items import RuleLoaded
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.text import tokens_of

MAX_RULES = 64


class Rules:
    """Believes the origin that tells the most. One origin's system prompt may hold another's rule files."""

    def __init__(self) -> None:
        self._tokens_by_origin: dict[str, Recent[str, int]] = {}

    def add(self, rule: Rule) -> RuleLoaded:
        tokens = self._tokens_by_origin.setdefault(rule.origin, Recent(MAX_RULES))
        tokens.swap(rule.name, tokens_of(rule.size or len(rule.text)))
        fullest = max(self._tokens_by_origin.values(), key=lambda sizes: sum(sizes.values()))
        return RuleLoaded(rule.name, rule.text, dict(fullest))
