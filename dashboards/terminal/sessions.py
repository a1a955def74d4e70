"""The list of stored sessions."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text

from stallwatch.batch.formats import abbreviated, local_moment
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import alert_state, cost_of, text
from stallwatch.dashboards.wording.ids import short_ids
from stallwatch.monitor.record import Summary
from stallwatch.monitor.text import at_least, excerpt

_ORDER = ("session", "alert", "state", "steps", "updated", "project", "cost", "tokens", "harness")
NAME_LENGTH = 24
LEAST_REQUEST = 20  # characters; with less room it gets a line of its own
USUAL_REQUEST = 50  # it gets that many before any further column is shown


def session_table(summaries: Sequence[Summary], width: int | None = None) -> RenderableType:
    names = short_ids(s.session for s in summaries)
    columns = {
        "session": [text(names[s.session]) for s in summaries],
        "alert": [alert_state(s) for s in summaries],
        "state": [Text(s.state) for s in summaries],
        "updated": [Text(local_moment(s.updated)) for s in summaries],
        "cost": [Text(cost_of(s)) for s in summaries],
    }
    further = {
        "steps": [Text(str(s.steps)) for s in summaries],
        "project": [text(excerpt(s.tags.get("project", ""), NAME_LENGTH)) for s in summaries],
        "tokens": [Text(at_least(abbreviated(s.tokens.total), s.output_is_lower_bound)) for s in summaries],
        "harness": [text(excerpt(s.harness or "", NAME_LENGTH)) for s in summaries],
    }
    requests = [text(s.asked or s.task) for s in summaries]
    width = width or screen.width()
    wanted = min(USUAL_REQUEST, max(request.cell_len for request in requests))
    for name, cells in further.items():
        if screen.span(columns | {name: cells}) + wanted > width:
            break
        columns[name] = cells
    columns = {name: columns[name] for name in _ORDER if name in columns}
    right = ("steps", "cost", "tokens")
    room = width - screen.span(columns)
    if room < LEAST_REQUEST:
        return screen.annotated_table(columns, right, requests)
    for request in requests:
        request.truncate(room, overflow="ellipsis")
    return screen.table_of(columns | {"asked": requests}, right)
