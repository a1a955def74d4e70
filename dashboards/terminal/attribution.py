"""An attribution on a terminal."""

import math

from rich.console import Group, RenderableType
from rich.text import Text

from stallwatch.batch.attribution.bisection.result import Quotes
from stallwatch.batch.attribution.diagnosis import Diagnosis
from stallwatch.batch.attribution.result import Attribution
from stallwatch.dashboards.terminal import screen
from stallwatch.dashboards.terminal.diagnosis import tier_view, titled
from stallwatch.dashboards.wording import attribution as wording
from stallwatch.dashboards.wording.diagnosis import CLAIM_OF_REPLAYS, REPLAYS, tiers
from stallwatch.monitor.text import printable

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 60


def report(diagnosis: Diagnosis, quotes: Quotes, result: Attribution | None) -> Group:
    views = [tier_view(tier) for tier in tiers(diagnosis, quotes)]
    return screen.paragraphs([*views, titled(REPLAYS, CLAIM_OF_REPLAYS, attribution(result))] if result else views)


def attribution(result: Attribution) -> Group:
    warnings = [_line(f"Warning: {warning}", "yellow") for warning in result.warnings]
    steps: list[RenderableType] = [_line(wording.spending(result))]
    if result.recoverability:
        steps.append(_line(_curve(result)))
    if tests := wording.tests(result):
        columns = {name: [_line(row[name]) for row in tests] for name in tests[0] if name not in ("replays", "branch")}
        steps += ["", screen.table_of(columns)]
    sections: dict[str, list[RenderableType]] = {
        "Step level: what changed the outcome": steps,
        "Task level: how long it could be saved": [_line(wording.recoverability(result))],
        "Action level: what predicts the next file": [*map(_line, wording.action_level(result.action_level))],
    }
    if result.judge:
        sections["Judge: what looks relevant"] = [*map(_line, wording.audit(result.judge, result))]
    shown = (Group(_line(title, "bold"), screen.indented(Group(*views))) for title, views in sections.items())
    return screen.paragraphs([Group(_line(result.verdict, "bold"), *warnings), *shown])


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _curve(result: Attribution) -> str:
    values = [value.fitted or 0 for value in result.curve]
    stride = math.ceil(len(values) / _MOST_BARS)
    bars = "".join(_BARS[round(value * (len(_BARS) - 1))] for value in values[::stride])
    return f"Value {values[0]:.2f} {bars} {values[-1]:.2f}"
