"""Asks a model for the next message of a conversation in plain text, with each attempt on the replay's meter."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any

import httpx

from stallwatch.batch.attribution.protocol import ReplayFailed
from stallwatch.batch.attribution.runners.meter import COMMON_LIMIT, ReplayMeter
from stallwatch.batch.models import Endpoint
from stallwatch.batch.models.apis import CONNECT_TIMEOUT, LONGEST_WAIT, RETRIES, TIMEOUT
from stallwatch.batch.models.errors import parsed_body, refusal
from stallwatch.batch.models.usage import tokens_of
from stallwatch.client.waiting import retry_after
from stallwatch.monitor.sources.readers.base import text_of

Json = dict[str, Any]

_PASSING = (408, 409, 429)  # statuses, besides those from 500 on
_OF_ANTHROPIC = ("temperature", "top_p", "top_k", "max_tokens", "thinking")
_OF_OPENAI = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "reasoning_effort", "stop", "seed")


class Chat:
    """A model, for the length of one replay."""

    def __init__(self, client: httpx.AsyncClient, endpoint: Endpoint, meter: ReplayMeter) -> None:
        self._client = client
        self._endpoint = endpoint
        self._meter = meter
        self._is_anthropic = endpoint.api == "anthropic"
        self._unsupported: set[str] = set()

    async def reply(self, messages: Sequence[Json], sampling: Json) -> str:
        for attempt in range(RETRIES + 1):
            request = self._request(messages, sampling)
            try:
                response = await self._send(request)
            except httpx.HTTPError as error:
                if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):  # else it may have been served
                    self._meter.refuse(503, str(error))
                cause = f"{self._endpoint} did not answer: {error or type(error).__name__}"
                wait = None
            else:
                body = parsed_body(response.content)
                if response.is_success and isinstance(body, dict) and not body.get("error"):
                    return self._read(body, len(response.content))
                self._meter.refuse(response.status_code, body)
                cause = str(refusal(self._endpoint, response.status_code, body))
                # As mini-swe-agent's own settings ask, a parameter that the model does not take is dropped.
                if response.status_code == 400 and (
                    named := {name for name in sampling if name in request and name in cause}
                ):
                    self._unsupported |= named
                    continue
                if response.status_code < 500 and response.status_code not in _PASSING:
                    break
                wait = retry_after(response.headers)
            if attempt < RETRIES:
                await asyncio.sleep(min(2**attempt if wait is None else wait, LONGEST_WAIT))
        raise ReplayFailed(cause)

    def _request(self, messages: Sequence[Json], sampling: Json) -> Json:
        known = _OF_ANTHROPIC if self._is_anthropic else _OF_OPENAI
        request = {name: sampling[name] for name in known if name in sampling and name not in self._unsupported}
        request["model"] = self._endpoint.model
        if not self._is_anthropic:
            return request | {"messages": messages}
        system = [message["content"] for message in messages if message["role"] == "system"]
        # The API refuses an empty message.
        *earlier, last = (one for one in messages if one["role"] != "system" and one["content"].strip())
        cached = {"type": "text", "text": last["content"], "cache_control": {"type": "ephemeral"}}
        conversation = {"system": "\n".join(system), "messages": [*earlier, last | {"content": [cached]}]}
        return {"max_tokens": COMMON_LIMIT} | request | conversation

    async def _send(self, request: Json) -> httpx.Response:
        limit_name = "max_tokens" if "max_tokens" in request else "max_completion_tokens"
        size = len(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        if limit := self._meter.begin(self._endpoint.model, size, request.get(limit_name)):
            request = request | {limit_name: limit}
        return await self._client.post(
            self._endpoint.url + ("/v1/messages" if self._is_anthropic else "/chat/completions"),
            content=json.dumps(request),
            headers=self._endpoint.headers | {"content-type": "application/json"},
            timeout=httpx.Timeout(TIMEOUT, connect=CONNECT_TIMEOUT),
        )

    def _read(self, body: Json, size: int) -> str:
        try:
            if self._is_anthropic:
                text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
                is_cut_off = body.get("stop_reason") == "max_tokens"
            else:
                text = text_of(body["choices"][0]["message"].get("content"))
                is_cut_off = body["choices"][0].get("finish_reason") == "length"
            self._meter.end(tokens_of(self._endpoint.api, body.get("usage") or {}), size, is_cut_off)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise ReplayFailed(f"{self._endpoint} did not answer as that API does") from None
        return text
