"""Who is in trouble now, and what it costs."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue

from stallwatch.dashboards.grafana.board import board
from stallwatch.dashboards.grafana.panels import cell, graph, listing, number, per_second, summed
from stallwatch.dashboards.links import Links

STUCK = 'kind="stuck"'
COLUMNS = ("session", "kind", "step", "why", "config", "project")


def dashboard(links: Links) -> Dashboard:
    now = [
        number("Live sessions", "Those that have not ended, with sub-agents.", summed("sessions")),
        number("Stuck", "Sessions with a stuck alert.", summed("alerting_sessions", "", STUCK), red_from=1),
        number("Spent today", "By all configs, since midnight in UTC.", "max(stallwatch_today_usd)", "currencyUSD"),
        number(
            "Daily budget used",
            "Of the daily budget that is nearest to its end. Empty if none is set.",
            "max(stallwatch_budget_used_ratio)",
            "percentunit",
            red_from=0.9,
        ),
        number(
            "Spend while stuck",
            "By all configs in the time shown, from each stuck alert until it resolved.",
            'sum(increase(stallwatch_spend_usd_total{phase="stuck"}[$__range]))',
            "currencyUSD",
        ),
        number("Processes down", "If any is, this page may be stale.", 'sum(1 - up{job=~"stallwatch.*"})', red_from=1),
    ]
    reported = 'stallwatch_session_alert{config=~"$config"}'
    with_text = 'stallwatch_session_alert{config=~"$config", why!=""}'  # from the processes that know the token
    alerts = listing(
        "Alerting sessions",
        "The oldest 100 of each kind. A session's id leads to its steps and controls.",
        f"max by ({', '.join(COLUMNS)}) ({with_text} or on (session, alert) {reported})",
        COLUMNS,
        f"{links.console}/sessions/{cell('session')}",
        empty="–",
    )
    for column, pixels in {"session": 300, "kind": 90, "step": 70, "config": 220, "project": 130}.items():
        alerts.override_by_name(column, [DynamicConfigValue("custom.width", pixels)])  # `why` gets the rest
    sessions = [
        graph(
            "Sessions by band",
            "The worst band of each live session.",
            {"{{band}}": summed("sessions", "band")},
            stacked=True,
        ),
        graph(
            "Sessions by config",
            "A rollout shows as one giving way to another.",
            {"{{config}}": summed("sessions", "config")},
        ),
        graph(
            "Stuck by config",
            "One line alone points to a rollout; all together, to something shared.",
            {"{{config}}": summed("alerting_sessions", "config", STUCK)},
        ),
    ]
    spend = [
        graph(
            "Alerting sessions by kind",
            "All of them, however many.",
            {"{{kind}}": summed("alerting_sessions", "kind")},
        ),
        graph(
            "Dollars an hour",
            "Of all configs. Models with no known price are missing.",
            {"{{phase}}": f"3600 * {per_second('spend_usd_total', 'phase')}"},
            "currencyUSD",
            stacked=True,
        ),
        graph(
            "Tokens a minute",
            "Of all configs, with cached ones.",
            {"{{phase}}": f"60 * {per_second('spend_tokens_total', 'phase')}"},
            stacked=True,
        ),
    ]
    return board("fleet", "Fleet", links, now, [alerts], sessions, spend, by_config=True)
