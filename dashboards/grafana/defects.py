"""How well the agents work, and what was done about it."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from stallwatch.dashboards.grafana.board import DELIVERED, board
from stallwatch.dashboards.grafana.panels import Panel, cell, graph, listing, per_second, summed
from stallwatch.dashboards.links import Links
from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DIMENSIONS

RECENT = "Of sessions that are live or began within the hour"


def dashboard(links: Links) -> Dashboard:
    shares: list[Panel] = [
        graph(
            "Sessions with each defect",
            f"{RECENT}, and in which it is observable: the share in the warning or error band.",
            {"{{defect}}": _flagged("defect")},
            "percentunit",
        ),
        listing(
            "Defects by config",
            "The same share now. A defect's name leads to its sessions.",
            f"sort_desc({_flagged('config, defect')} > 0)",
            ("defect", "config", "Value"),
            f"{links.console}/?config={cell('config')}&defect={cell('defect')}",
            empty="–",
            unit="percentunit",
        ),
    ]
    scores = [
        graph("PB by config", f"{RECENT}: the mean process score. 1 is best.", {"{{config}}": _mean("config", "pb")}),
        graph("Dimensions", f"{RECENT}: the mean. 1 is best.", {"{{score}}": _mean("score", *DIMENSIONS)}),
        graph(
            "Parts of control",
            f"{RECENT}: the mean of each part. 1 is best.",
            {"{{score}}": _mean("score", *CONTROL_PARTS)},
        ),
    ]
    signals = [
        graph(
            "Interventions an hour",
            "Nudges, denials, pauses and stops that reached an agent, of all configs.",
            {"{{action}}": _hourly(f"signals_total{{{DELIVERED}}}", "action")},
        ),
        graph(
            "What became of them",
            "Signals an hour that reach each state. `observed` ones were not sent, since control only observes.",
            {"{{state}}": _hourly('signals_total{action!="notify"}', "state")},
        ),
        graph(
            "Notifications an hour",
            "Those that stallwatch sends itself, without Alertmanager.",
            {"{{result}}": _hourly("notifications_total", "result")},
        ),
    ]
    return board("defects", "Defects and control", links, shares, scores, signals, filters=["config"])


def _flagged(by: str) -> str:
    flagged = summed("defect_sessions", by, 'band!="none"')
    return f"{flagged} / ({summed('defect_sessions', by)} > 0)"


def _hourly(counter: str, by: str) -> str:
    return f"3600 * {per_second(counter, by)}"


def _mean(by: str, *scores: str) -> str:
    chosen = f'score=~"{"|".join(scores)}"'
    return f"{summed('score_points', by, chosen)} / {summed('scored_sessions', by, chosen)}"
