"""Asks a model one question, and sees to retries, rate limits, cut-off replies and the count of tokens."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import httpx
import tenacity

from stallwatch.batch.models.endpoint import Endpoint
from stallwatch.batch.models.usage import openai_tokens, price_of
from stallwatch.client.redact import Redactor
from stallwatch.client.waiting import retry_after
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.prices import Price
from stallwatch.monitor.readers.base import text_of
from stallwatch.monitor.text import excerpt

ATTEMPTS = 5
LONGEST_WAIT = 120.0
MORE_ROOM = 4  # times the tokens, for a reply that was cut off
_PASSING = (408, 409, 429)  # and every 5xx
_BACKOFF = tenacity.wait_random_exponential(multiplier=1, max=30)


class ModelError(UserError):
    def __init__(
        self, message: str, status: int | None = None, retry_after: float | None = None, may_pass: bool | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after
        self.may_pass = (status is None or status in _PASSING or status >= 500) if may_pass is None else may_pass

    @property
    def is_about_request(self) -> bool:
        """As when the prompt is too long. Another question may well be answered."""
        return self.status in (400, 413, 422)


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool
    """Even with more room."""


class Model:
    def __init__(
        self,
        endpoint: Endpoint,
        prices: Mapping[str, Price] | None = None,
        timeout: float = 600,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.endpoint = endpoint
        self.tokens: Counter[str] = Counter()
        """`input`, `output`, `cache_read` and `cache_write`, over all requests."""
        self.cost_usd: float | None = None
        self._prices = prices or {}
        self._http = httpx.Client(headers=endpoint.headers, timeout=httpx.Timeout(timeout, connect=10))
        self._limit_name = "max_tokens"
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, ModelError) and error.may_pass),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_wait,
            sleep=sleep,
            reraise=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def ask(self, system: str, prompt: str, max_tokens: int = 1024) -> Reply:
        reply = self._retrying(self._request, system, prompt, max_tokens)
        if reply.cut_off:
            try:
                return self._retrying(self._request, system, prompt, max_tokens * MORE_ROOM)
            except ModelError as error:
                if not error.is_about_request:  # else the model has no such room
                    raise
        return reply

    def _request(self, system: str, prompt: str, max_tokens: int) -> Reply:
        question = {"role": "user", "content": prompt}
        body = {"model": self.endpoint.model, self._limit_name: max_tokens}
        if self.endpoint.api == "anthropic":
            return self._post("/v1/messages", body | {"system": system, "messages": [question]}, _from_anthropic)
        try:
            messages = [{"role": "system", "content": system}, question]
            return self._post("/chat/completions", body | {"messages": messages}, _from_openai)
        except ModelError as error:
            # OpenAI's reasoning models take only the new name, and many other servers only the old.
            if "max_tokens" not in body or "max_completion_tokens" not in str(error):
                raise
        self._limit_name = "max_completion_tokens"
        return self._request(system, prompt, max_tokens)

    def _post(self, path: str, body: object, read: Callable[[Any], tuple[Reply | None, dict[str, int]]]) -> Reply:
        try:
            response = self._http.post(self.endpoint.url + path, json=body)
        except httpx.HTTPError as error:
            raise ModelError(f"{self.endpoint} cannot be reached: {error or type(error).__name__}.") from None
        if not response.is_success:
            raise self._refusal(response)
        try:
            reply, tokens = read(response.json())
            cost = price_of(self.endpoint.model, tokens, self._prices)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(f"{self.endpoint} did not answer as that API does.", response.status_code) from None
        self.tokens.update(tokens)
        if cost is not None:
            self.cost_usd = (self.cost_usd or 0) + cost
        if reply is None:
            raise ModelError(f"{self.endpoint} declined to answer, or its content filter did.", 400)
        return reply

    def _refusal(self, response: httpx.Response) -> ModelError:
        said, may_pass = response.text, {"true": True, "false": False}.get(response.headers.get("x-should-retry"))
        with suppress(ValueError, LookupError, TypeError):
            error = response.json()["error"]
            said = str(error["message"])
            if error["code"] == "insufficient_quota":  # a 429 that no waiting cures
                may_pass = False
        said = Redactor(b"").text(said.replace(self.endpoint.key, "[secret]") if self.endpoint.key else said)
        message = f"{self.endpoint} answered {response.status_code}: {excerpt(said, 300).rstrip('.')}."
        return ModelError(message, response.status_code, retry_after(response.headers), may_pass)


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, ModelError) else None
    return min(asked, LONGEST_WAIT) if asked is not None else _BACKOFF(state)


def _from_openai(answer: Any) -> tuple[Reply | None, dict[str, int]]:
    choice, tokens = answer["choices"][0], openai_tokens(answer.get("usage") or {})
    if choice.get("finish_reason") == "content_filter" or choice["message"].get("refusal"):
        return None, tokens
    return Reply(text_of(choice["message"].get("content")), choice.get("finish_reason") == "length"), tokens


def _from_anthropic(answer: Any) -> tuple[Reply | None, dict[str, int]]:
    names = {
        "input": "input",
        "output": "output",
        "cache_read": "cache_read_input",
        "cache_write": "cache_creation_input",
    }
    tokens = {ours: (answer.get("usage") or {}).get(f"{theirs}_tokens") or 0 for ours, theirs in names.items()}
    text = text_of([block for block in answer["content"] if block["type"] == "text"])
    reason = answer.get("stop_reason")
    return None if reason == "refusal" else Reply(
        text, reason in ("max_tokens", "model_context_window_exceeded")
    ), tokens
