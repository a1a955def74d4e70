"""The report of whatever runs a person has asked for."""

from collections.abc import Mapping, Sequence

from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.runs.run import Run, roots
from stallwatch.dashboards.reports.group import group_page
from stallwatch.dashboards.reports.session import session_page

NAMED = 3  # paths, in the title


def runs_page(
    sessions: Sequence[Run], replays: Mapping[str, Replayed], paths: Sequence[str], where: str, console: str | None
) -> str:
    """A session's page if they are one run, and else a group's. `paths` and `where` chose them, and make the title."""
    runs = roots(sessions) or sessions
    if len(runs) == 1:
        [own] = runs
        sub_agents = [one for one in sessions if one.record.session != own.record.session]
        return session_page(own, replays, sub_agents, console=console)
    names = list(paths[:NAMED])
    if len(paths) > NAMED:
        names.append("…")
    if where:
        names.append(where)
    return group_page(f"Report of {', '.join(names) or 'all stored sessions'}", sessions, replays, console)
