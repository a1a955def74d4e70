"""Control signals, and what became of them."""

from collections.abc import Sequence

from rich.table import Column, Table
from rich.text import Text

from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.cells import text
from stallwatch.monitor.record import SignalStatus

_STYLES = {"obeyed": "green", "ignored": "red", "failed": "red", "unsupported": "yellow", "expired": "yellow"}
_WORDS = {"observed": "only observed", "held_out": "held out"}


def signal_table(signals: Sequence[SignalStatus]) -> Table:
    table = screen.table(
        Column("step", justify="right"), *map(Column, ("signal", "state", "from")), Column(overflow="fold")
    )
    for signal in signals:
        state = Text(_WORDS.get(signal.state, signal.state), _STYLES.get(signal.state, ""))
        said = " ".join(filter(None, [f"“{signal.text}”" if signal.text else signal.why, signal.note]))
        source = f"rule {signal.rule}" if signal.rule else signal.by
        table.add_row(str(signal.step), signal.action, state, text(source), text(" ".join(said.split()) or " "))
    return table


def signal_receipt(session: str, signal: SignalStatus) -> Text:
    when = " until the agent's next step" if signal.state == "pending" else ""
    return Text.assemble(
        text(session, "bold"), f": the {signal.action} is {signal.state}{when}. {signal.note or ''}".rstrip()
    )
