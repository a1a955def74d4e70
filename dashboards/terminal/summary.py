"""The summary by config, as tables."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from stallwatch.batch.formats import UNKNOWN, percent
from stallwatch.batch.scanning.summary import ConfigSummary, caveat
from stallwatch.batch.stats import Estimate
from stallwatch.dashboards.terminal.cells import score, shortened, text
from stallwatch.dashboards.terminal.screen import GAP, Columns, span, table_of
from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS, DIMENSIONS

BRIEF_SCENARIOS = 8
_LABEL = 24  # the least room for a scenario's name
_LEAST_REACH = 0.01  # of an interval, so that rounding does not make it look exact

Rows = Mapping[str, Sequence[Estimate | None]]
"""By label, an estimate for each config; None where the config has no such runs."""


def config_keys(configs: Sequence[ConfigSummary]) -> dict[str | None, str]:
    """Short names, for where the real ones do not fit."""
    return {config.config: f"#{number}" for number, config in enumerate(configs, 1)} if len(configs) > 1 else {}


def brief_summary(configs: Sequence[ConfigSummary], width: int) -> Iterator[RenderableType]:
    """PB is for comparing runs of tasks, so sessions without outcomes are summed up without it."""
    has_outcomes = any(config.pass_rate.runs for config in configs)
    yield _overview(configs, width, with_pb=has_outcomes)
    scenarios = _scenarios(configs)
    left_out = "dimensions and defects" if has_outcomes else "scores and defects"
    if has_outcomes and len(scenarios) > 1:
        largest = dict(list(scenarios.items())[:BRIEF_SCENARIOS])
        first, *others = _blocks("PB by scenario", largest, _mean, configs, width)
        yield first
        if others or len(scenarios) > BRIEF_SCENARIOS:
            left_out = "all else"
    yield _notes(f" --summary adds {left_out}.", caveat(configs) if has_outcomes else None)


def whole_summary(configs: Sequence[ConfigSummary], width: int) -> Iterator[RenderableType]:
    yield _overview(configs, width, with_pb=True)
    scores = {name: [(c.dimensions | c.control)[name] for c in configs] for name in (*DIMENSIONS, *CONTROL_PARTS)}
    yield from _blocks("mean score", scores, _mean, configs, width)
    defects = {name: [config.defects[name] for config in configs] for name in DEFECTS}
    yield from _blocks("in warning or error", defects, _share, configs, width)
    yield from _blocks("PB by scenario", _scenarios(configs), _mean, configs, width)
    yield _notes(f" {UNKNOWN} is unknown.", caveat(configs))


def _overview(configs: Sequence[ConfigSummary], width: int, with_pb: bool) -> RenderableType:
    numbers = {
        "runs": [Text(f"{config.runs:,}") for config in configs],
        "pass": [_share(config.pass_rate) for config in configs],
        "fragile": [_share(config.fragile_rate) for config in configs],
        "alerted": [_share(config.alert_rate) for config in configs],
        "PB": [_mean(config.pb) for config in configs],
    }
    if not any(config.pass_rate.runs for config in configs):
        del numbers["pass"], numbers["fragile"]
    if not with_pb:
        del numbers["PB"]
    keys = {"": [Text(key, "dim") for key in config_keys(configs).values()]} if len(configs) > 1 else {}
    room = max(len("config"), width - span(keys | numbers))
    names = [_config_name(config.config or UNKNOWN, room) for config in configs]
    return table_of(keys | {"config": names} | numbers, right=("", "runs"))


def _config_name(name: str, room: int) -> Text:
    """One that is too long breaks between harness and model."""
    harness, _, model = name.partition("/")
    lines = [f"{harness}/", f" {model}"] if model and text(name).cell_len > room else [name]
    return Text("\n").join(text(shortened(line, room)) for line in lines)


def _scenarios(configs: Sequence[ConfigSummary]) -> Rows:
    """The largest first."""
    sizes: Counter[str] = Counter()
    for config in configs:
        sizes.update({name: estimate.runs for name, estimate in config.scenarios.items()})
    return {name: [config.scenarios.get(name) for config in configs] for name, _ in sizes.most_common()}


def _blocks(
    title: str, rows: Rows, cell: Callable[[Estimate], Text], configs: Sequence[ConfigSummary], width: int
) -> Iterator[RenderableType]:
    """A column a config, in as many tables as the width calls for. Empty rows and columns are left out."""
    labels = {title: [text(shortened(label, max(_LABEL, width // 4))) for label in rows]}
    columns = {
        config.config: [Text() if estimate is None else cell(estimate) for estimate in estimates]
        for config, *estimates in zip(configs, *rows.values(), strict=True)
        if any(estimates)
    }
    keys = config_keys(configs)
    named = {f"{keys.get(name, '')} {text(name)}".lstrip(): cells for name, cells in columns.items()}
    if keys and span(labels | named) > width + GAP:
        named = {keys[name]: cells for name, cells in columns.items()}
    block: dict[str, list[Text]] = {}
    for name, cells in named.items():
        if block and span(labels | block | {name: cells}) > width + GAP:
            yield _table(labels, block)
            block = {}
        block[name] = cells
    if block:
        yield _table(labels, block)


def _table(labels: Columns, block: Columns) -> RenderableType:
    used = [number for number, row in enumerate(zip(*block.values(), strict=True)) if any(row)]
    return table_of({name: [cells[number] for number in used] for name, cells in {**labels, **block}.items()})


def _notes(more: str, warning: str | None) -> Group:
    legend = Text(f"Intervals are 95%, and need two tasks.{more}", "dim")
    return Group(legend, Text(warning, "yellow")) if warning else Group(legend)


def _share(estimate: Estimate) -> Text:
    if estimate.value is None:
        return Text(f"{UNKNOWN:>4}", "dim")
    cell = Text(f"{percent(estimate.value):>4}")
    if estimate.interval:
        low, high = estimate.interval
        cell.append(f" {100 * low:.0f}–{100 * high:.0f}", "dim")
    return cell


def _mean(estimate: Estimate) -> Text:
    if estimate.value is None or estimate.interval is None:
        return score(estimate.value)
    if estimate.interval == (0, 1):
        return Text.assemble(score(estimate.value), (" 0–1", "dim"))
    # The interval is symmetric but where it is cut at 0 or 1.
    reach = max(_LEAST_REACH, *(abs(end - estimate.value) for end in estimate.interval))
    return Text.assemble(score(estimate.value), (f" ±{reach:.2f}".replace("±0", "±"), "dim"))
