"""Scanned sessions, a row each, with what is wrong with them."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group
from rich.text import Text

from stallwatch.batch.formats import UNKNOWN, local_moment
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import BAND_STYLES, alert_line, cost_of, score, shortened, text
from stallwatch.dashboards.wording.ids import short_ids
from stallwatch.monitor.record import Record
from stallwatch.monitor.text import counted, printable

_DEFECTS = "defects (! error)"
# The least room that each is given.
_SESSION_ROOM = 13
_CONFIG_ROOM = 8
_FILE_ROOM = 24
_SHORTEST_NAME = 20  # cut to less, a config's name says nothing that its key does not


def ranking_table(records: Sequence[Record], config_keys: Mapping[str | None, str], width: int) -> Group:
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
        "session": sessions(_SESSION_ROOM),
        "alerts": [_alerts(record) for record in records],
        "PB": [score(record.pb) for record in records],
        _DEFECTS: defects(0),
        "outcome": [_outcome(record) for record in records],
        "steps": [Text(str(record.steps)) for record in records],
        "config": configs(_CONFIG_ROOM),
    }
    if not any(record.is_graded for record in records):
        del columns["PB"], columns["outcome"]
    # What room is left goes to these, in this order.
    columns["session"] = sessions(max(_SESSION_ROOM, min(room_for("session"), width // 5)))
    columns["config"] = configs(max(_CONFIG_ROOM, room_for("config")))
    columns[_DEFECTS] = defects(min(room_for(_DEFECTS), width // 3))
    room = room_for("file")
    if room >= _FILE_ROOM:
        columns["file"] = [text(_file(record.source, room), "dim") for record in records]
    return screen.annotated_table(columns, ("PB", "steps"), [_request(record) for record in records])


def _request(record: Record) -> Text:
    """With its date and cost, as far as they are known."""
    date = local_moment(record.started) if record.started else None
    cost = None if record.cost_usd is None else cost_of(record)
    return Text(printable("  ".join(filter(None, (date, cost, record.asked or record.task)))), "dim")


def alert_notes(records: Sequence[Record]) -> Iterator[Group]:
    for record in records:
        if record.alerts:
            heading = Text.assemble(text(record.session, "bold"))
            if record.source:
                heading.append("  ").append(text(_path(record.source), "dim"))
            yield Group(heading, *(screen.indented(alert_line(alert, record)) for alert in record.alerts))


def tally(records: Sequence[Record]) -> Text:
    worst_bands = Counter(_worst_band(record) for record in records)
    errors = worst_bands["error"]
    warnings = worst_bands["warning"]
    alerted = sum(1 for record in records if record.alerts)
    unscored = sum(1 for record in records if record.is_graded and record.pb is None)
    line = f"{alerted:,} of {counted(len(records), 'session')} raised an alert."
    if errors or warnings:
        line += f" Worst band: error in {errors:,}, warning in {warnings:,}."
    if unscored:
        line += f" PB is unknown for {unscored:,}."
    return Text(line)


def _worst_band(record: Record) -> str:
    bands = {defect.band for defect in record.defects.values()}
    return next((band for band in ("error", "warning") if band in bands), "none")


def _outcome(record: Record) -> Text:
    if record.fragile:
        return Text("fragile", "yellow")
    return text(record.outcome, "" if record.outcome else "dim")


def _alerts(record: Record) -> Text:
    kinds = sorted({alert.kind for alert in record.alerts})
    return Text("\n").join(
        Text(kind, "bold red") if kind in record.open_alerts else Text(f"({kind})", "yellow") for kind in kinds
    )


def _defects(record: Record, room: int) -> Text:
    """The riskiest first, as many on a line as there is room for."""
    seen = {name: defect for name, defect in record.defects.items() if defect.observable}
    lines: list[Text] = []
    for name in sorted(seen, key=lambda name: -(seen[name].risk or 0)):
        band = seen[name].band
        if band == "none":
            continue
        word = Text(f"{name}!" if band == "error" else name, BAND_STYLES[band])
        if lines and len(lines[-1]) + len(word) < room:
            lines[-1] = Text(" ").join([lines[-1], word])
        else:
            lines.append(word)
    if not lines:
        return Text(f"none of {len(seen)} seen" if seen else "not observable", "dim")
    return Text("\n").join(lines)


def _config(name: str | None, key: str, room: int) -> Text:
    if key and room < min(_SHORTEST_NAME, len(f"{key} {name}")):
        return Text(key)
    prefix = f"{key} " if key else ""
    return Text.assemble((prefix, "dim"), shortened(name or UNKNOWN, room - len(prefix)))


def _path(source: str | None) -> str:
    return (source or UNKNOWN).removeprefix(os.getcwd() + os.sep)


def _file(source: str | None, room: int) -> str:
    path = _path(source)
    return path if len(path) <= room else "…" + path[1 - room :]
