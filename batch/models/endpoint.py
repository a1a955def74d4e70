"""Where a model is, which API it speaks, and the key for it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import httpx

from stallwatch.client.context import without_credentials
from stallwatch.monitor.errors import UserError

Api = Literal["openai", "anthropic"]
_URLS: dict[Api, str] = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


@dataclass(frozen=True)
class Endpoint:
    """A model at a URL."""

    api: Api
    model: str
    url: str
    """As each maker's own client takes it: with `/v1` for OpenAI's API, without for Anthropic's."""
    key: str | None = field(default=None, repr=False)

    @classmethod
    def find(cls, name: str, url: str | None = None, variables: Mapping[str, str] = os.environ) -> "Endpoint":
        """`name` is `openai/MODEL` or `anthropic/MODEL`. The rest comes from the makers' usual variables.

        >>> Endpoint.find("openai/org/small", variables={"OPENAI_BASE_URL": "http://localhost:8080/v1/"})
        Endpoint(api='openai', model='org/small', url='http://localhost:8080/v1')
        """
        api: Api = "anthropic" if name.startswith(("anthropic/", "claude")) else "openai"
        model = name.removeprefix(f"{api}/")
        prefix = api.upper()
        url = url or variables.get(f"{prefix}_BASE_URL") or variables.get(f"{prefix}_API_BASE")
        key = variables.get(f"{prefix}_API_KEY", "").strip() or None
        if not model:
            raise UserError("Give the model as openai/NAME or anthropic/NAME.")
        if not (url or key):
            raise UserError(f"For the model {name}, set {prefix}_API_KEY, or give the URL of your own endpoint.")
        if key and not (key.isascii() and key.isprintable()):
            raise UserError(f"{prefix}_API_KEY holds characters that cannot go in an HTTP header.")
        url = _checked(url or _URLS[api]).rstrip("/")
        return cls(api, model, url.removesuffix("/v1") if api == "anthropic" else url, key)

    @property
    def name(self) -> str:
        return f"{self.api}/{self.model}"

    @property
    def headers(self) -> dict[str, str]:
        if self.api == "anthropic":
            return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self.key} if self.key else {})
        return {"authorization": f"Bearer {self.key}"} if self.key else {}

    def __str__(self) -> str:
        return f"{self.name} at {without_credentials(self.url)}"


def _checked(url: str) -> str:
    try:
        parts = httpx.URL(url)
        if parts.scheme in ("http", "https") and parts.host:
            return url
    except httpx.InvalidURL:
        pass
    raise UserError("A model's URL must be http://HOST:PORT/… or https://HOST/….")
