"""Why a model gave no answer, and whether the question or the account is at fault."""

import json
import re
from typing import Any

from stallwatch.batch.models.endpoint import Endpoint
from stallwatch.client.redact import Redactor
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import excerpt

QUOTED = 300  # characters

# The status does not tell these from a bad question (400) or a rate limit (429), so their codes and words must.
# "Quota" and "billing" alone would not do: rate limits are worded with them too.
_ACCOUNT_FAULTS = {
    "a spend limit has been reached": re.compile(
        r"(?:spend|spending|hard)[ _]limit|(?:api[ _]|organization_)usage[ _]limit|usage_limit_exceeded"
        r"|budget_exceeded|budget has been exceeded|exceededbudget|key limit exceeded",
        re.IGNORECASE,
    ),
    "the account has no credit left": re.compile(
        r"insufficient[ _](?:quota|credit|balance|funds)|credit[ _]balance|billing_(?:error|not_active)"
        r"|exceeded_current_quota",
        re.IGNORECASE,
    ),
    "the key was refused": re.compile(
        r"authentication_error|invalid_api_key|invalid x-api-key|incorrect api key|api key (?:not valid|expired)"
        r"|valid api key",
        re.IGNORECASE,
    ),
    "the account has been disabled": re.compile(
        r"account_deactivated|organization has been disabled|organization_on_hold", re.IGNORECASE
    ),
}
_BY_STATUS = {401: "the key was refused", 402: "the account has no credit left", 403: "the key has no access"}
_MODERATION = re.compile(r"moderation|flagged", re.IGNORECASE)  # a gateway's 403 for one prompt


class ModelError(UserError):
    """A request that a model did not answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_about_request(self) -> bool:
        """As when the prompt is too long. Another question may well be answered."""
        return self.status in (400, 413, 422)


class AccountError(ModelError):
    """A refusal that every later request would get too, until a person sees to the account or its key."""

    @property
    def is_about_request(self) -> bool:
        return False


def account_fault(said: str, status: int | None = None) -> str | None:
    """What is wrong with the account, if an error's words or status show it.

    >>> account_fault("Your credit balance is too low", 400), account_fault("Rate limit reached", 429)
    ('the account has no credit left', None)
    """
    for fault, words in _ACCOUNT_FAULTS.items():
        if words.search(said):
            return fault
    if status is None or _MODERATION.search(said):
        return None
    return _BY_STATUS.get(status)


def parsed_body(content: bytes) -> Any:
    """As JSON, or else as text."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return content.decode(errors="replace")


def refusal(endpoint: Endpoint, status: int, body: Any) -> ModelError:
    """The error for a response's body, as `parsed_body` gives it."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        error = {"message": error}
    if status < 400 and isinstance(error.get("code"), int):  # a gateway that had already sent its 200
        status = error["code"]
    said = str(error.get("message") or error)
    if endpoint.key:
        said = said.replace(endpoint.key, "[secret]")
    # Only the start is read, since some servers go on to repeat the prompt.
    said = excerpt(Redactor(b"").text(said), QUOTED).rstrip(".")
    codes = [str(error.get(name)) for name in ("code", "type", "details")]
    answered = f"{endpoint} answered {status}: {said}."
    if fault := account_fault(" ".join([*codes, said]), status):
        return AccountError(f"Stopped, because {fault}. {answered}", status)
    return ModelError(answered, status)
