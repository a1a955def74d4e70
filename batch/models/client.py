"""Asks a model one question, gives a cut-off reply more room, and counts the tokens and their cost."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from stallwatch.batch.models.apis import AnthropicApi, OpenAiApi
from stallwatch.batch.models.endpoint import Endpoint
from stallwatch.batch.models.errors import ModelError
from stallwatch.batch.models.usage import price_of, tokens_of
from stallwatch.monitor.sources.prices import Price

MORE_ROOM = 4  # times the tokens, for a reply that was cut off


@dataclass(frozen=True)
class Reply:
    """A model's answer to a question."""

    text: str
    cut_off: bool
    """Even with more room."""


class ModelClient:
    """A language model behind an endpoint, with the sum of what it has been asked."""

    def __init__(self, endpoint: Endpoint, prices: Mapping[str, Price] | None = None) -> None:
        self.endpoint = endpoint
        self.tokens: Counter[str] = Counter()
        """Of each kind, over all requests."""
        self.cost_usd: float | None = None
        self._prices = prices or {}
        self._api = AnthropicApi(endpoint) if endpoint.api == "anthropic" else OpenAiApi(endpoint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._api.client.close()

    def ask(self, system: str, prompt: str, max_tokens: int = 1024) -> Reply:
        """Raises ModelError once a passing fault has been retried in vain, and AccountError at once."""
        reply = self._request(system, prompt, max_tokens)
        if reply.cut_off:
            try:
                return self._request(system, prompt, max_tokens * MORE_ROOM)
            except ModelError as error:
                if not error.is_about_request:  # else the model has no such room
                    raise
        return reply

    def _request(self, system: str, prompt: str, max_tokens: int) -> Reply:
        completion = self._api.complete(system, prompt, max_tokens)
        try:
            tokens = tokens_of(self.endpoint.api, completion.usage)
            cost = price_of(self.endpoint.model, tokens, self._prices)
        except (ValueError, TypeError, AttributeError):
            raise ModelError(f"{self.endpoint} did not count its tokens as that API does.") from None
        self.tokens.update(tokens)
        if cost is not None:
            self.cost_usd = (self.cost_usd or 0) + cost
        if completion.is_declined:
            raise ModelError(f"{self.endpoint} declined to answer, or its content filter did.", 400)
        return Reply(completion.text, completion.is_cut_off)
