"""Where this monitor stands, and so what a command needs in order to reach it."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from fastapi import Request

from stallwatch.client.transport import is_loopback
from stallwatch.dashboards.console.addresses import url
from stallwatch.dashboards.console.proxy_login import ProxyLogin
from stallwatch.dashboards.links import Links


class Reach(NamedTuple):
    """What the reader of a page must tell a command."""

    address: str
    data: str | None
    """The data folder, quoted for a shell."""
    needs_token: bool

    @property
    def options(self) -> str:
        return f" --to {shlex.quote(self.address)}" + (f" --data {self.data}" if self.data else "")


@dataclass(frozen=True)
class Site:
    """The settings that the console's links and commands depend on."""

    console_url: str = Links().console
    data: Path | None = None
    """The data folder, unless it is the usual one."""
    has_token_file: bool = True
    """The token is in the data folder, where a command on this machine finds it."""
    proxy: ProxyLogin | None = None

    @property
    def prefix(self) -> str:
        return urlsplit(self.console_url).path

    def reach_for(self, request: Request) -> Reach:
        scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else request.url.scheme
        address = f"{scheme}://{request.url.netloc}{url('')}"
        is_local = is_loopback(address)
        is_owner = request.state.holder.may("admin")
        data = shlex.quote(str(self.data.absolute())) if self.data and is_local and is_owner else None
        return Reach(address, data, needs_token=not (is_local and is_owner and self.has_token_file))
