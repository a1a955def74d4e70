"""The settings for a proxy that logs people in to the console."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

SECRET_HEADER = "Stallwatch-Proxy-Secret"

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")]


class ProxySettings(BaseModel, extra="forbid", frozen=True):
    """The setting `proxy`. Without it, no header says who a person is."""

    secret: str = Field(min_length=16, pattern=r"^[!-~]+$", repr=False)
    """The proxy sends it with each request, since anyone who reaches the monitor could send the other headers."""
    user_header: HeaderName = "X-Forwarded-User"
    groups_header: HeaderName | None = None
    """Without it, everyone who logs in sees every session."""
    fleet_groups: list[str] = []
    """Their members see every session."""
    scopes: list[Literal["read", "label", "control"]] = ["read", "label", "control"]
