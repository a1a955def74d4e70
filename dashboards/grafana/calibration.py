"""Whether the risks can be believed."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from stallwatch.dashboards.grafana.board import board
from stallwatch.dashboards.grafana.panels import Panel, graph, listing, number
from stallwatch.dashboards.links import Links

UNLABELLED = "No labels yet"


def dashboard(links: Links) -> Dashboard:
    now = [
        number(
            "Version", "With which new sessions begin. 1 is shipped.", "max(stallwatch_calibration_version)", "none"
        ),
        number("Labels learnt", "With outcomes, over all targets.", f"sum({_by_target('labels')})"),
        number("Labels waiting", "The learner has yet to read them.", "max(stallwatch_calibration_waiting_labels)"),
        number("Targets drifting", "Their errors have changed lately.", f"sum({_by_target('drifting')})", red_from=1),
    ]
    errors = [
        graph(
            "Calibration error",
            "The mean gap between risk and outcome on recent labels, and what chance alone would give on as many.",
            {"{{target}}": _by_target("ece"), "{{target}} by chance": _by_target("ece_floor")},
            empty=UNLABELLED,
        ),
        graph(
            "Brier score",
            "Lower is better. A risk is of use where it is below that of always saying the base rate.",
            {"{{target}}": _by_target("brier"), "{{target}} by base rate": _by_target("base_rate_brier")},
            empty=UNLABELLED,
        ),
    ]
    labels: list[Panel] = [
        graph("Labels by target", "That the learner has read.", {"{{target}}": _by_target("labels")}),
        listing(
            "Error beyond chance",
            "A target's name leads to the reliability plots.",
            f"sort_desc({_by_target('ece')} - {_by_target('ece_floor')})",
            ("target", "Value"),
            f"{links.console}/calibration",
            empty=UNLABELLED,
        ),
    ]
    return board("calibration", "Calibration", links, now, errors, labels)


def _by_target(measure: str) -> str:
    return f"max by (target) (stallwatch_calibration_{measure})"
