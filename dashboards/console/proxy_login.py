"""The login of a proxy in front of the console, which says in headers who the person is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fastapi import HTTPException
from starlette.datastructures import Headers

from stallwatch.dashboards.proxy import SECRET_HEADER, ProxySettings
from stallwatch.monitor.teams import EVERY_SESSION, Binding, Reach
from stallwatch.monitor.text import excerpt
from stallwatch.streams.store.tokens import Holder, matches

LONGEST_NAME = 100  # characters, as of a signal's `by`
_BETWEEN_GROUPS = re.compile(r"[,|]")  # most proxies write commas, and authentik bars


@dataclass(frozen=True)
class ProxyLogin:
    """Turns a proxy's word into rights."""

    settings: ProxySettings
    teams: Mapping[Binding, Sequence[str]]
    """By a team's tags, the groups that its people are in."""

    def holder(self, headers: Headers) -> Holder | None:
        """None if the request has not come through the proxy, or the proxy has logged no one in."""
        if not any(matches(given, self.settings.secret) for given in headers.getlist(SECRET_HEADER)):
            return None
        name = excerpt(_only_value(headers, self.settings.user_header), LONGEST_NAME)
        if not name:
            return None
        reach = self._reach(headers)
        if not reach:
            raise HTTPException(403, f"{name} is in no team's group. Ask whoever runs this monitor to add you.")
        return Holder(list(dict.fromkeys(["read", *self.settings.scopes])), name, reach=reach, is_person=True)

    def _reach(self, headers: Headers) -> Reach:
        if self.settings.groups_header is None:
            return EVERY_SESSION
        groups = {group.strip() for group in _BETWEEN_GROUPS.split(_only_value(headers, self.settings.groups_header))}
        if groups.intersection(self.settings.fleet_groups):
            return EVERY_SESSION
        return tuple(binding for binding, theirs in self.teams.items() if groups.intersection(theirs))


def _only_value(headers: Headers, name: str) -> str:
    """A second one may be the browser's own, which the proxy has let through."""
    values = headers.getlist(name)
    if len(values) > 1:
        raise HTTPException(403, f"The header {name} came twice. The proxy must replace it, and not add to it.")
    return "".join(values).encode("latin-1").decode(errors="replace").strip()
