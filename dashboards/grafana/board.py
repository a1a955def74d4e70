"""What all dashboards share: variables, links, annotations and layout."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    VariableOption,
    VariableRefresh,
)

from stallwatch.dashboards.grafana.panels import SOURCE, Panel
from stallwatch.dashboards.links import Links

DATA_SOURCE_UID = "stallwatch-prometheus"
COLUMNS = 24
DELIVERED = 'action!="notify", state="delivered"'


def board(
    name: str, title: str, links: Links, *rows: Sequence[Panel], filters: Sequence[str] = ()
) -> dashboard.Dashboard:
    """The panels of a row share its width. `filters` are the labels of sessions that a reader can choose by."""
    source = VariableOption(text="stallwatch", value=DATA_SOURCE_UID)  # where it is missing, Grafana takes the first
    built = (
        dashboard.Dashboard(f"stallwatch: {title}")
        .uid(f"stallwatch-{name}")
        .tags(["stallwatch"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus").current(source)
        )
        .link(
            dashboard.DashboardLink("Dashboards")
            .type(DashboardLinkType.DASHBOARDS)
            .tags(["stallwatch"])
            .keep_time(True)
        )
        .link(
            dashboard.DashboardLink("Console").type(DashboardLinkType.LINK).url(f"{links.console}/").target_blank(True)
        )
    )
    for annotation in _annotations():
        built.annotation(annotation)
    for label in filters:
        built.with_variable(_filter_by(label))
    panels = [panel.span(COLUMNS // len(row)) for row in rows for panel in row]
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    return built


def _filter_by(label: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(SOURCE)
        .query(f"label_values(stallwatch_sessions, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(VariableOption(text="All", value="$__all"))
    )


def _annotations() -> list[dashboard.AnnotationQuery]:
    """Queries, so they need no process that posts them. Grafana reads a title as HTML: agents' text goes in tags."""
    firing = 'ALERTS{alertname=~"Stallwatch.*", alertstate="firing", %s}'
    intervened = f"sum by (action) (increase(stallwatch_signals_total{{{DELIVERED}}}[$__rate_interval])) > 0"
    of_sessions = _annotation(
        "Sessions' alerts", "yellow", firing % 'session!=""', "{{alertname}}", "session,config,team"
    )
    return [
        _annotation("Pages", "red", firing % 'severity="critical"', "{{alertname}}", "instance,part,budget,team"),
        _annotation(
            "Warnings", "orange", firing % 'severity!="critical", session=""', "{{alertname}}", "config,defect,target"
        ),
        _annotation("Interventions", "blue", intervened, "{{action}}", "action"),
        of_sessions.enable(False),  # until asked for: a bad hour has hundreds
    ]


def _annotation(name: str, colour: str, expression: str, title: str, tags: str) -> dashboard.AnnotationQuery:
    query = dashboard.AnnotationQuery().name(name).datasource(SOURCE).icon_color(colour)
    return query.expr(expression).step("30s").title_format(title).tag_keys(tags)
