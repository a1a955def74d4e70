"""Single values as text."""

import shlex
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from stallwatch.batch.formats import UNKNOWN, dollars, figure, whole
from stallwatch.monitor.record import Alert, Cost, Summary, Total
from stallwatch.monitor.text import at_least, counted, printable

LONGEST_PATHS = 60  # characters
BAND_STYLES = {"none": "", "warning": "yellow", "error": "bold red"}


def text(words: str | None, style: str = "") -> Text:
    return Text(printable(words or UNKNOWN), style)


def score(value: float | None, style: str = "") -> Text:
    return Text(UNKNOWN, "dim") if value is None else Text(figure(value), style)


def token_counts(spent: Summary | Total) -> dict[str, str]:
    """By the name of each kind."""
    counts = {name.replace("_", " "): whole(count) for name, count in spent.tokens}
    return counts | {"output": at_least(counts["output"], spent.output_is_lower_bound)}


def cost_of(spent: Summary | Total) -> str:
    return dollars(spent.cost_usd, spent.cost_is_lower_bound)


def shortened(name: str, room: int) -> str:
    """Without its middle, since names that are alike differ at one end or the other.

    >>> shortened("mini-swe-agent/gemini-3-pro", 16)
    'mini-sw…ni-3-pro'
    """
    name = printable(name)
    if cell_len(name) <= room:
        return name
    head = set_cell_size(name, (room - 1) // 2)
    tail = set_cell_size(name[::-1], room // 2)[::-1]
    return f"{head}…{tail}"


def brief_hint(paths: Sequence[str] = ()) -> Text:
    """`paths` are the logs that were given. A long list of them is not repeated."""
    arguments = shlex.join(paths)
    if len(arguments) > LONGEST_PATHS or "-" in paths:
        arguments = "PATH"
    command = f"stallwatch brief {arguments}".strip()
    return text(f"`{command}` says what needs you, what keeps failing and what bought nothing.", "dim")


def alert_state(summary: Summary) -> Text:
    if summary.open_alerts:
        return Text(",".join(summary.open_alerts), "bold red")
    return Text("earlier" if summary.alert_count else "", "yellow")


def alert_line(alert: Alert, summary: Summary) -> Text:
    resolved = "" if alert.resolved_step is None else f", resolved at step {alert.resolved_step}"
    heading = Text(f"{alert.kind} at step {alert.step}{resolved}: ", "yellow" if resolved else "bold red")
    notes = [_episode_cost(alert.cost, summary)] if alert.cost else []
    if alert.label is not None:
        notes.append(f"Marked as {'right' if alert.label else 'wrong'}.")
    return Text.assemble(heading, text(alert.why), Text("".join(f" {note}" for note in notes), "dim"))


def _episode_cost(spent: Cost, summary: Summary) -> str:
    parts = [counted(spent.steps, "step")]
    if spent.tokens is not None:
        parts.append(at_least(f"{spent.tokens:,} tokens", summary.output_is_lower_bound))
    if spent.usd is not None:
        parts.append(dollars(spent.usd, summary.cost_is_lower_bound))
    return f"Cost: {', '.join(parts)}."
