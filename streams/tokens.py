"""Who may do what. The full token has every right; the agent token, derived from it, sends and takes signals."""

import hmac

AGENT_PREFIX = "agent-"


def agent_token(token: str) -> str:
    """The full token cannot be worked out from it, and every gateway derives the same one.

    >>> agent_token(agent_token("full")) == agent_token("full") != "full"
    True
    """
    if token.startswith(AGENT_PREFIX):
        return token
    return AGENT_PREFIX + hmac.new(token.encode(), b"agent", "sha256").hexdigest()[:48]


def matches(given: str, token: str) -> bool:
    return hmac.compare_digest(given.encode(), token.encode())
