"""The kinds of panel that the dashboards use."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")

Panel = stat.Panel | table.Panel | timeseries.Panel
AnyPanel = TypeVar("AnyPanel", stat.Panel, table.Panel, timeseries.Panel)

# A series of that name has that colour on every panel.
_COLOURS = {"none": "green", "working": "green", "warning": "orange", "error": "red", "stuck": "red", "unknown": "gray"}


def number(title: str, meaning: str, expression: str, unit: str = "short", red_from: float | None = None) -> stat.Panel:
    """The value now."""
    steps = [Threshold(color="text")]
    if red_from:
        steps.append(Threshold(red_from, "red"))
    return (
        _described(stat.Panel(), title, meaning)
        .height(4)
        .with_target(_query(expression).ref_id("A").instant())
        .unit(unit)
        .no_value("–")
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_scheme(dashboard.FieldColor().mode(FieldColorModeId.THRESHOLDS))
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
    )


def graph(
    title: str,
    meaning: str,
    series: Mapping[str, str],
    unit: str = "short",
    stacked: bool = False,
    empty: str = "No data",
) -> timeseries.Panel:
    """`series` has an expression for each legend. `empty` says what it means if there is none."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST)
    panel = (
        _described(timeseries.Panel(), title, meaning)
        .height(8)
        .unit(unit)
        .min(0)
        .no_value(empty)
        .legend(legend.placement(kinds.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI).sort(kinds.SortOrder.DESCENDING))
    )
    for letter, (name, expression) in zip(ascii_uppercase, series.items(), strict=False):
        panel.with_target(_query(expression).ref_id(letter).legend_format(name).range())
    if stacked:
        panel.fill_opacity(40).stacking(common.StackingConfig().mode(kinds.StackingMode.NORMAL))
        for name, colour in _COLOURS.items():
            panel.override_by_name(name, [DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})])
    return panel


def listing(
    title: str, meaning: str, expression: str, columns: Sequence[str], link: str, empty: str, unit: str = "short"
) -> table.Panel:
    """A row for each series now. The columns are labels or `Value`; the first one leads to `link`."""
    order = {"indexByName": {name: place for place, name in enumerate(columns)}}
    to_console = [{"title": "Open in the console", "url": link, "targetBlank": True}]
    return (
        _described(table.Panel(), title, meaning)
        .height(8)
        .with_target(_query(expression).ref_id("A").instant().format(PromQueryFormat.TABLE))
        .with_transformation(DataTransformerConfig("filterFieldsByName", options={"include": {"names": list(columns)}}))
        .with_transformation(DataTransformerConfig("organize", options=order))
        .no_value(empty)
        .inspect(True)
        .override_by_name("Value", [DynamicConfigValue("unit", unit)])
        .override_by_name(columns[0], [DynamicConfigValue("links", to_console)])
    )


def cell(column: str) -> str:
    """In a link, the row's value of that column."""
    return f"${{__data.fields.{column}:percentencode}}"


def summed(gauge: str, by: str = "", *matchers: str) -> str:
    """Sums a gauge of the journal over the chosen configs. Of the processes that report it, the last scraped counts."""
    chosen = ", ".join([*matchers, 'config=~"$config"'])
    return f"sum by ({by}) (stallwatch_{gauge}{{{chosen}}} and on (instance) topk(1, timestamp(stallwatch_today_usd)))"


def per_second(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(stallwatch_{counter}[$__rate_interval]))"


def _described(panel: AnyPanel, title: str, meaning: str) -> AnyPanel:
    return panel.title(title).description(meaning).datasource(SOURCE)


def _query(expression: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(expression)
