"""Copilot CLI's tokens and cost.

Newer versions record each request. Older ones give a reply only its output tokens, the cost so far at the end of each
turn, and all tokens when the program ends. Those sums include the sub-agents.
"""

from collections import Counter
from collections.abc import Iterator

from stallwatch.monitor.sources.readers.base import Json, tokens_with_cache
from stallwatch.monitor.text import digest

MAIN = "main"  # the name of the top agent in the sums
NANO_CREDITS_A_DOLLAR = 10**11  # an AI credit costs a cent
_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_REPLIES = (None, "conversation-agent", "conversation-subagent", "conversation-user")


def reply_of(data: Json) -> str | None:
    """The request's id may be far longer than an event's."""
    return f"reply-{digest(data['apiCallId'])}" if data.get("apiCallId") else data.get("messageId")


class Accounts:
    """Turns the running sums of one session into what each has added."""

    def __init__(self) -> None:
        self._has_records = False
        self._stated: Counter[tuple[str, str, str]] = Counter()
        """By agent, model and kind, the sums that were stated last."""
        self._output = 0
        """The top agent's output tokens in this run of the program."""
        self._credits = 0
        """Those that were given for this run so far."""

    def on_record(self, usage: Json) -> Json:
        self._has_records = True
        credits = (usage.get("copilotUsage") or {}).get("totalNanoAiu") or 0
        return {
            "type": "usage",
            "reply": reply_of(usage),
            "model": usage.get("model"),
            "cost_usd": credits / NANO_CREDITS_A_DOLLAR or None,
            "aside": usage.get("interactionType") not in _REPLIES or None,
            **tokens_with_cache(*map(usage.get, _COUNTS)),
        }

    def on_reply(self, data: Json) -> Iterator[Json]:
        """Only for the top agent. A sub-agent's tokens are in the sums, and would count twice."""
        if not self._has_records and data.get("outputTokens"):
            self._output += data["outputTokens"]
            yield {"type": "usage", "reply": reply_of(data), "model": data.get("model"), "output": data["outputTokens"]}

    def on_checkpoint(self, data: Json) -> Iterator[Json]:
        if not self._has_records:
            yield from self._cost(MAIN, data)

    def on_shutdown(self, data: Json) -> Iterator[tuple[str, Json]]:
        """Totals, each with the agent that they are for."""
        shares: Json = (self._has_records and data.get("agentMetrics")) or {MAIN: data}
        if not self._has_records and not self._goes_on_counting(data):
            self._stated = Counter({(MAIN, "", "credits"): self._credits})
        for agent, share in shares.items():
            for model, metrics in (share.get("modelMetrics") or {}).items():
                counts = [self._added((agent, model, kind), metrics["usage"].get(kind) or 0) for kind in _COUNTS]
                if any(counts):
                    # Without a model they get no list price, which would add to the stated cost.
                    named = None if share.get("totalNanoAiu") else model
                    tokens = tokens_with_cache(*counts) | {"context": None}
                    yield agent, {"type": "usage", "total": True, "model": named, **tokens}
            for cost in self._cost(agent, share):
                yield agent, cost
        self._output = 0
        self._credits = 0

    def _goes_on_counting(self, data: Json) -> bool:
        """Some versions begin their sums anew when a session is resumed."""
        before = sum(count for (_, _, kind), count in self._stated.items() if kind == "outputTokens")
        models = (data.get("modelMetrics") or {}).values()
        return bool(sum(metrics["usage"].get("outputTokens") or 0 for metrics in models) >= before + self._output)

    def _cost(self, agent: str, sums: Json) -> Iterator[Json]:
        if sums.get("totalNanoAiu") and (credits := self._added((agent, "", "credits"), sums["totalNanoAiu"])):
            self._credits += credits
            yield {"type": "usage", "total": True, "cost_usd": credits / NANO_CREDITS_A_DOLLAR}

    def _added(self, key: tuple[str, str, str], total: int) -> int:
        """A sum that has fallen was begun anew."""
        before = self._stated[key]
        self._stated[key] = total
        return total - before if total >= before else total
