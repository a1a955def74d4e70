"""Who is in trouble now, and what it costs."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue

from stallwatch.dashboards.grafana.board import board
from stallwatch.dashboards.grafana.panels import cell, graph, listing, number, per_second, summed
from stallwatch.dashboards.links import Links

STUCK = 'kind="stuck"'
TEAMS = 'team=~"$team"'
COLUMNS = ("session", "kind", "step", "why", "team", "config", "project")


def dashboard(links: Links) -> Dashboard:
    now = [
        number("Live sessions", "Those that have not ended, with sub-agents.", _chosen("sessions", "")),
        number("Stuck", "Sessions with a stuck alert.", _chosen("alerting_sessions", "", STUCK), red_from=1),
        number(
            "Spent today",
            "By all configs, since midnight in UTC.",
            f"max(sum by (instance) (stallwatch_team_today_usd{{{TEAMS}}}))",
            "currencyUSD",
        ),
        number(
            "Daily budget used",
            "Of the daily budget that is nearest to its end. Empty if none is set.",
            f"max(stallwatch_budget_used_ratio{{{TEAMS}}})",
            "percentunit",
            red_from=0.9,
        ),
        number(
            "Spend while stuck",
            "By all teams and configs in the time shown, from each stuck alert until it resolved.",
            'sum(increase(stallwatch_spend_usd_total{phase="stuck"}[$__range]))',
            "currencyUSD",
        ),
        number("Processes down", "If any is, this page may be stale.", 'sum(1 - up{job=~"stallwatch.*"})', red_from=1),
    ]
    reported = f'stallwatch_session_alert{{config=~"$config", {TEAMS}}}'
    with_text = f'stallwatch_session_alert{{config=~"$config", {TEAMS}, why!=""}}'  # from those that know the token
    alerts = listing(
        "Alerting sessions",
        "The oldest 100 of each kind and team. A session's id leads to its steps and controls.",
        f"max by ({', '.join(COLUMNS)}) ({with_text} or on (session, alert) {reported})",
        COLUMNS,
        f"{links.console}/sessions/{cell('session')}",
        empty="–",
    )
    for column, pixels in {"session": 300, "kind": 90, "step": 70, "team": 110, "config": 220, "project": 130}.items():
        alerts.override_by_name(column, [DynamicConfigValue("custom.width", pixels)])  # `why` gets the rest
    sessions = [
        graph(
            "Sessions by band",
            "The worst band of each live session.",
            {"{{band}}": _chosen("sessions", "band")},
            stacked=True,
        ),
        graph(
            "Sessions by config",
            "A rollout shows as one giving way to another.",
            {"{{config}}": _chosen("sessions", "config")},
        ),
        graph(
            "Stuck by config",
            "One line alone points to a rollout; all together, to something shared.",
            {"{{config}}": _chosen("alerting_sessions", "config", STUCK)},
        ),
    ]
    teams = [
        graph("Sessions by team", "By the tag `team`.", {"{{team}}": _chosen("sessions", "team")}),
        graph(
            "Stuck by team", "Sessions with a stuck alert.", {"{{team}}": _chosen("alerting_sessions", "team", STUCK)}
        ),
        graph(
            "Spent today by team",
            "Of all configs, since midnight in UTC.",
            {"{{team}}": f"max by (team) (stallwatch_team_today_usd{{{TEAMS}}})"},
            "currencyUSD",
        ),
    ]
    spend = [
        graph(
            "Alerting sessions by kind",
            "All of them, however many.",
            {"{{kind}}": _chosen("alerting_sessions", "kind")},
        ),
        graph(
            "Dollars an hour",
            "Of all teams and configs. Models with no known price are missing.",
            {"{{phase}}": f"3600 * {per_second('spend_usd_total', 'phase')}"},
            "currencyUSD",
            stacked=True,
        ),
        graph(
            "Tokens a minute",
            "Of all teams and configs, with cached ones.",
            {"{{phase}}": f"60 * {per_second('spend_tokens_total', 'phase')}"},
            stacked=True,
        ),
    ]
    return board("fleet", "Fleet", links, now, [alerts], sessions, teams, spend, filters=["team", "config"])


def _chosen(gauge: str, by: str, *matchers: str) -> str:
    return summed(gauge, by, *matchers, TEAMS)
