"""The list of stored sessions."""

from collections.abc import Sequence
from itertools import accumulate

from rich.table import Table
from rich.text import Text

from stallwatch.batch.formats import abbreviated, local_moment
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import alert_state, cost_of, score, text
from stallwatch.dashboards.wording.ids import short_ids
from stallwatch.monitor.record import Summary
from stallwatch.monitor.text import at_least, excerpt

ALWAYS = 2  # columns, however narrow the terminal
NAME_LENGTH = 24


def session_table(summaries: Sequence[Summary], width: int | None = None) -> Table:
    names = short_ids(s.session for s in summaries)
    columns = {  # the last ones go first where the terminal is narrow
        "session": [text(names[s.session]) for s in summaries],
        "alert": [alert_state(s) for s in summaries],
        "state": [Text(s.state) for s in summaries],
        "steps": [Text(str(s.steps)) for s in summaries],
        "PB": [score(s.pb) for s in summaries],
        "updated": [Text(local_moment(s.updated)) for s in summaries],
        "project": [text(excerpt(s.tags.get("project", ""), NAME_LENGTH)) for s in summaries],
        "cost": [Text(cost_of(s)) for s in summaries],
        "tokens": [Text(at_least(abbreviated(s.tokens.total), s.output_is_lower_bound)) for s in summaries],
        "harness": [text(excerpt(s.harness or "", NAME_LENGTH)) for s in summaries],
    }
    ends = accumulate(screen.span({name: cells}) for name, cells in columns.items())
    room = (width or screen.width()) + screen.GAP
    fitting = sum(1 for end in ends if end <= room)
    names_in_view = list(columns)[: max(ALWAYS, fitting)]
    return screen.table_of({name: columns[name] for name in names_in_view}, right=("steps", "PB", "cost", "tokens"))
