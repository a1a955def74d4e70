"""Scanned sessions, a row each, with what is wrong with them."""

import os
from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from stallwatch.batch.formats import UNKNOWN
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import BAND_STYLES, alert_line, score, short_ids, shortened, text
from stallwatch.monitor.record import Record
from stallwatch.monitor.text import counted

_DEFECTS = "defects (! error)"
# The least room that each is given.
_SESSION, _CONFIG, _FILE = 13, 8, 24
_TELLING = 20  # cut to less, a config's name says nothing that its key does not


def ranking_table(records: Sequence[Record], config_keys: Mapping[str | None, str], width: int) -> Table:
    """`config_keys` stand before the names of configs, and for them where there is no room."""
    ids = short_ids(record.session for record in records)

    def sessions(room: int) -> list[Text]:
        return [text(shortened(ids[record.session], room)) for record in records]

    def configs(room: int) -> list[Text]:
        return [_config(record.config, config_keys.get(record.config, ""), room) for record in records]

    def defects(room: int) -> list[Text]:
        return [_defects(record, room) for record in records]

    def room_for(name: str) -> int:
        return width - screen.span({other: cells for other, cells in columns.items() if other != name})

    columns = {
        "session": sessions(_SESSION),
        "alerts": [_alerts(record) for record in records],
        "PB": [score(record.pb) for record in records],
        _DEFECTS: defects(0),
        "outcome": [
            Text("fragile", "yellow") if r.fragile else text(r.outcome, "dim" * (not r.outcome)) for r in records
        ],
        "steps": [Text(str(record.steps)) for record in records],
        "config": configs(_CONFIG),
    }
    # What room is left goes to these, in this order.
    columns["session"] = sessions(max(_SESSION, min(room_for("session"), width // 5)))
    columns["config"] = configs(max(_CONFIG, room_for("config")))
    columns[_DEFECTS] = defects(min(room_for(_DEFECTS), width // 3))
    if (room := room_for("file")) >= _FILE:
        columns["file"] = [text(_file(record.source, room), "dim") for record in records]
    return screen.table_of(columns, right=("PB", "steps"))


def alert_notes(records: Sequence[Record]) -> Iterator[Group]:
    for record in records:
        if record.alerts:
            heading = Text.assemble(text(record.session, "bold"))
            if record.source:
                heading.append("  ").append(text(_path(record.source), "dim"))
            yield Group(heading, *(screen.indented(alert_line(alert, record)) for alert in record.alerts))


def tally(records: Sequence[Record]) -> Text:
    bands = [{defect.band for defect in record.defects.values()} for record in records]
    errors, warnings = sum("error" in b for b in bands), sum("warning" in b and "error" not in b for b in bands)
    alerted, unscored = sum(bool(r.alerts) for r in records), sum(r.pb is None for r in records)
    line = f"{alerted:,} of {counted(len(records), 'session')} raised an alert."
    if errors or warnings:
        line += f" Worst band: error in {errors:,}, warning in {warnings:,}."
    if unscored:
        line += f" PB is unknown for {unscored:,}."
    return Text(line)


def _alerts(record: Record) -> Text:
    kinds = sorted({alert.kind for alert in record.alerts})
    return Text("\n").join(
        Text(kind, "bold red") if kind in record.open_alerts else Text(f"({kind})", "yellow") for kind in kinds
    )


def _defects(record: Record, room: int) -> Text:
    """The riskiest first, as many on a line as there is room for."""
    seen = {name: defect for name, defect in record.defects.items() if defect.observable}
    lines: list[Text] = []
    for name, defect in sorted(seen.items(), key=lambda item: -(item[1].risk or 0)):
        if defect.band != "none":
            word = Text(name + "!" * (defect.band == "error"), BAND_STYLES[defect.band])
            if lines and len(lines[-1]) + len(word) < room:
                word = Text(" ").join([lines.pop(), word])
            lines.append(word)
    if not lines:
        return Text(f"none of {len(seen)} seen" if seen else "not observable", "dim")
    return Text("\n").join(lines)


def _config(name: str | None, key: str, room: int) -> Text:
    if key and room < min(_TELLING, len(f"{key} {name}")):
        return Text(key)
    key = key and f"{key} "
    return Text.assemble((key, "dim"), shortened(name or UNKNOWN, room - len(key)))


def _path(source: str | None) -> str:
    return (source or UNKNOWN).removeprefix(os.getcwd() + os.sep)


def _file(source: str | None, room: int) -> str:
    path = _path(source)
    return path if len(path) <= room else "…" + path[1 - room :]
