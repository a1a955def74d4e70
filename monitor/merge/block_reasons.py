"""Says in a sentence what a blocked agent needs."""

import re
from typing import Any

from stallwatch.monitor.events import Wait
from stallwatch.monitor.merge.items import Exchange
from stallwatch.monitor.operations import Action, interpret
from stallwatch.monitor.record import ApiErrorCause
from stallwatch.monitor.text import excerpt

LONGEST = 300  # characters that are quoted
SEARCHED = 2000  # characters of an error

# The first that fits is the cause: an exhausted quota also comes with the status 429.
_CAUSES: dict[ApiErrorCause, re.Pattern[str]] = {
    "balance": re.compile(r"(?i)credit balance|billing_error|insufficient.(?:balance|credit|fund|quota)|\b402\b"),
    "rate_limit": re.compile(r"(?i)rate.?limit|(?:usage|hit your \w{0,10}) ?limit|quota|too many requests|\b429\b"),
    "login": re.compile(r"(?i)authenticat|api.key|/login|unauthori[sz]ed|token.{0,20}(?:expired|revoked)|\b40[13]\b"),
    "outage": re.compile(r"(?i)overload|server.?error|unavailable|gateway|connect|timed? ?out|high demand|\b5[02]\d\b"),
}
# Where a run ends with an exception, its name is the reason.
_ENDS_BY_THE_API = re.compile(
    r"(?:LLM|API|RateLimit|Authentication|InternalServer|ServiceUnavailable|Overloaded|BadGateway)\w{0,60}Error"
    r"|exit_api|turn\.failed"
)
_MESSAGE = re.compile(r'"message": ?"([^"\\]{5,500})')
_DIED_OF: dict[ApiErrorCause, str] = {
    "balance": "an empty balance",
    "rate_limit": "a rate or usage limit",
    "login": "a refused login",
    "outage": "an outage of the model's API",
    "other": "an API error",
}


def is_api_error(reason: str | None) -> bool:
    """Whether this reason for a session's end is a failure of the model's API."""
    return bool(_ENDS_BY_THE_API.fullmatch(reason or ""))


def cause_of(error: str) -> ApiErrorCause:
    """
    >>> [cause_of(text) for text in ("Credit balance is too low", "API Error: 529 Overloaded", "Prompt is too long")]
    ['balance', 'outage', 'other']
    """
    return next((cause for cause, words in _CAUSES.items() if words.search(error[:SEARCHED])), "other")


def api_error(cause: ApiErrorCause, error: str | None) -> str:
    """A harness may pass on the API's whole answer, of which a person needs only the message.

    >>> api_error("outage", 'API Error: 529 {"error": {"type": "overloaded_error", "message": "Overloaded"}}')
    "The turn died of an outage of the model's API: Overloaded"
    """
    start = f"The turn died of {_DIED_OF[cause]}"
    if not error:
        return f"{start}."
    message = _MESSAGE.search(error[:SEARCHED])
    return f"{start}: {excerpt(message[1] if message else error, LONGEST)}"


def permission(wait: Wait, exchange: Exchange | None) -> str:
    if wait.tool and wait.args:
        return f"It waits for permission to {_act(wait.tool, interpret(wait.tool, wait.args))}."
    if exchange:
        return f"It waits for permission to {_act(exchange.call.tool, exchange.action)}."
    asked = wait.detail or wait.tool
    return f"It waits for a permission: {excerpt(asked, LONGEST)}" if asked else "It waits for a permission."


def suspected(tool: str, action: Action) -> str:
    return f"It seems to wait for permission to {_act(tool, action)}, since that call cannot take so long."


def question(args: dict[str, Any]) -> str:
    """From the arguments of a tool that asks.

    >>> question({"questions": [{"question": "Which database?"}, {"question": "Keep the old one?"}]})
    'It asks: Which database? Keep the old one?'
    """
    match args:
        case {"questions": list(entries)}:
            texts = [entry.get("question") if isinstance(entry, dict) else entry for entry in entries]
        case {"plan": _} | {"plan_path": _} | {"plan_filename": _}:
            return "It waits for its plan to be approved."
        case _:
            texts = [args.get("question")]
    asked = " ".join(text for text in texts if isinstance(text, str)).strip()
    return f"It asks: {excerpt(asked, LONGEST)}" if asked else "It waits for an answer."


def _act(tool: str, action: Action) -> str:
    """Completes "It waits for permission to …"."""
    subject = excerpt(action.subject, LONGEST)
    if action.in_shell and subject:
        return f"run `{subject}`"
    if action.operation in ("edit", "read") and action.targets:
        return f"{action.operation} {excerpt(', '.join(action.targets), LONGEST)}"
    return f"call `{excerpt(f'{tool} {subject}', LONGEST)}`"
