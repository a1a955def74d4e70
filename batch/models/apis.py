"""One request to each maker's API, through its own package. Both are slow to import, so only the one in use is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any

from stallwatch.batch.models.endpoint import Endpoint
from stallwatch.batch.models.errors import AccountError, ModelError, parsed_body, refusal
from stallwatch.client.waiting import retry_after
from stallwatch.monitor.sources.readers.base import text_of

if TYPE_CHECKING:
    from httpx2 import Response

RETRIES = 4
LONGEST_WAIT = 120  # seconds; a server that asks for more is not waited for
TIMEOUT = 600  # seconds
CONNECT_TIMEOUT = 10


@dataclass(frozen=True)
class Completion:
    """What either API answered."""

    text: str
    is_cut_off: bool
    is_declined: bool
    usage: dict[str, Any]


class OpenAiApi:
    """The chat completions of OpenAI, or of a compatible server."""

    def __init__(self, endpoint: Endpoint) -> None:
        import openai

        self._endpoint = endpoint
        self._package = openai
        self._limit_name = "max_tokens"
        self.client = openai.OpenAI(**_options(openai, endpoint))

    def complete(self, system: str, prompt: str, max_tokens: int) -> Completion:
        try:
            return self._complete(system, prompt, max_tokens)
        except ModelError as error:
            # OpenAI's reasoning models take only the new name, and many other servers only the old.
            if self._limit_name != "max_tokens" or "max_completion_tokens" not in str(error):
                raise
        self._limit_name = "max_completion_tokens"
        return self._complete(system, prompt, max_tokens)

    def _complete(self, system: str, prompt: str, max_tokens: int) -> Completion:
        with _as_model_errors(self._package, self._endpoint):
            answer = self.client.chat.completions.create(
                model=self._endpoint.model,
                messages=[{"role": "system", "content": system}, {"role": "user", "content": prompt}],
                extra_body={self._limit_name: max_tokens},
            )
            if error := getattr(answer, "error", None):
                raise refusal(self._endpoint, 200, error)
            choice = answer.choices[0]
            return Completion(
                text=text_of(choice.message.content),
                is_cut_off=choice.finish_reason == "length",
                is_declined=choice.finish_reason == "content_filter" or bool(choice.message.refusal),
                usage=answer.usage.to_dict(warnings=False) if answer.usage else {},
            )


class AnthropicApi:
    """The messages of Anthropic, or of a compatible server."""

    def __init__(self, endpoint: Endpoint) -> None:
        import anthropic

        self._endpoint = endpoint
        self._package = anthropic
        # Compatible servers expect `x-api-key` and the first version of the API, which the package no longer sends.
        headers: dict[str, Any] = {"Authorization": anthropic.omit, **endpoint.headers}
        self.client = anthropic.Anthropic(**_options(anthropic, endpoint), default_headers=headers)

    def complete(self, system: str, prompt: str, max_tokens: int) -> Completion:
        with _as_model_errors(self._package, self._endpoint):
            answer = self.client.messages.create(
                model=self._endpoint.model,
                system=system,
                messages=[{"role": "user", "content": prompt}],
                max_tokens=max_tokens,
            )
            if error := getattr(answer, "error", None):
                raise refusal(self._endpoint, 200, error)
            return Completion(
                text="\n".join(block.text for block in answer.content if block.type == "text"),
                is_cut_off=answer.stop_reason in ("max_tokens", "model_context_window_exceeded"),
                is_declined=answer.stop_reason == "refusal",
                usage=answer.usage.to_dict(warnings=False) if answer.usage else {},
            )


def _options(package: ModuleType, endpoint: Endpoint) -> dict[str, Any]:
    def forbid_vain_retries(response: Response) -> None:
        """The packages retry every 429, also that of an empty balance, unless this header says not to."""
        if response.is_success:
            return
        response.read()
        is_far_off = (retry_after(response.headers) or 0) > LONGEST_WAIT
        if is_far_off or isinstance(_refusal_in(response, endpoint), AccountError):
            response.headers["x-should-retry"] = "false"

    # A redirect would take the key and the log to a host that the user has not named.
    http = package.DefaultHttpxClient(follow_redirects=False, event_hooks={"response": [forbid_vain_retries]})
    return {
        "base_url": endpoint.url,
        "api_key": endpoint.key or "none",  # without one, a package would look for the user's other credentials
        "max_retries": RETRIES,
        "timeout": package.Timeout(TIMEOUT, connect=CONNECT_TIMEOUT),
        "http_client": http,
    }


@contextmanager
def _as_model_errors(package: ModuleType, endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except package.APIStatusError as error:
        raise _refusal_in(error.response, endpoint) from None
    except package.APIConnectionError as error:
        cause = str(error.__cause__ or "") or str(error)
        raise ModelError(f"{endpoint} cannot be reached: {cause.rstrip('.')}.") from None
    except (package.APIError, ValueError, LookupError, TypeError, AttributeError):
        raise ModelError(f"{endpoint} did not answer as that API does.") from None


def _refusal_in(response: Response, endpoint: Endpoint) -> ModelError:
    return refusal(endpoint, response.status_code, parsed_body(response.content))
