"""Fits the calibration that stallwatch ships with: the weights of `stuck`, and then the risks under those weights.

python -m benchmarks.ship DATA [--only-weights]

It sees no task that is set aside.

The stories and the labelled runs each demand an alert within a window, or none. That the fit meets those demands is no
independent check, since the detector's other numbers were tuned on the same runs.
"""

import argparse
import math
from multiprocessing import Pool
from pathlib import Path

from benchmarks import demands, lessons, precedents, runs, split
from benchmarks.readings import sheet
from benchmarks.readings.fit import defect_models
from stallwatch.monitor.detectors.stuck.kinds import PATTERNS
from stallwatch.monitor.learning import demands as learning_demands
from stallwatch.monitor.learning.learner import fit
from stallwatch.monitor.learning.refit import Row, refit
from stallwatch.monitor.learning.stuck_label import RIGHT_WEIGHT
from stallwatch.monitor.learning.weights import SPREADS, fit_weights
from stallwatch.monitor.learning.window import Weighed
from stallwatch.monitor.risk import calibration
from stallwatch.monitor.risk.calibration import FAILURE, PRIORS, Calibration, Healthy, Logistic, StuckWeights
from stallwatch.monitor.text import digest

# A free fit is ruled by the early steps, which tell little, and then stops fewer failing runs than a step limit does.
# So the forecast is held close to these weights, which were chosen on the tuning tasks by the failing runs stopped.
FORECAST_PRIOR = {"length": 1.0, "loop": 1.2}
FORECAST_SPREAD = 0.01
ANCHOR_MARGIN = 1.15  # loops that no anchor stands for need some room
NEAR = 0.5  # of the threshold; a healthy run that stays below it is not kept as an anchor


def healthy(cases):
    """Passing runs and everyday sessions, but for those that are labelled as stuck."""
    real = (case for case in cases if case.run.source in ("corpus", "loops", "everyday") and case.run.label != "stuck")
    return [case for case in real if case.outcome and case.outcome.nearest is not None]


def fitted_weights(asked):
    """One for each pattern. The narrower traits are left to a team's labels."""
    return fit_weights(asked, dict.fromkeys(PATTERNS, 1.0), {"pattern": SPREADS["pattern"]})


def anchors_among(asked, weights):
    """The demands that the weights meet, with margins that they meet too. So only a team's labels make them pull."""
    anchors = []
    for demand in asked:
        peak = demand.peak(weights)
        if demand.is_met(weights) and demand.alerts:
            margin = min(ANCHOR_MARGIN, math.floor(peak * 100) / 100)
            anchors.append(demand.model_copy(update={"margin": margin, "weight": RIGHT_WEIGHT}))
        elif demand.is_met(weights) and peak >= NEAR:
            anchors.append(demand.model_copy(update={"margin": 1, "weight": 1}))
    return anchors


def fitted_forecast(cases):
    """First as for `scan`, which knows no earlier runs. The weights of those are then fitted on top."""
    finished = [case for case in cases if case.run.source in ("corpus", "loops") and case.run.outcome and case.outcome]
    model = fit([Weighed(case.outcome, 1) for case in finished], Logistic(weights=FORECAST_PRIOR), FORECAST_SPREAD)
    known = precedents.features_by_run([case.run for case in finished])
    rows = []
    for case in finished:
        risk = model.risk(case.outcome.rows[-1])
        rows.append(Row(known[case.run] | {"without": math.log(risk / (1 - risk))}, case.outcome.label))
    on_top = refit(rows, {"without": 1.0, "short_config": 0.1}, FORECAST_SPREAD)
    del on_top["without"]
    return Logistic(weights=model.weights | on_top, labels=len(finished), basis=("outcomes",))


def fitted(cases, start=PRIORS):
    models = start.models | {FAILURE: fitted_forecast(cases)}
    if some := [case.stuck for case in cases if case.stuck]:
        weights = fit([Weighed(lesson, 1) for lesson in some], models["stuck"]).weights
        models["stuck"] = Logistic(weights=weights, labels=len(some), basis=(some[0].basis,))
    nearest = Healthy.of([case.outcome.nearest for case in healthy(cases)])
    return named(Calibration(version=1, models=models, healthy=nearest, stuck_weights=start.stuck_weights))


def named(unnamed):
    """By its origin a store knows a calibration that it has yet to take."""
    return unnamed.model_copy(update={"origin": digest(unnamed.model_dump_json(exclude={"origin"}))})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--only-weights", action="store_true", help="keep the risks, which take far longer to fit")
    arguments = parser.parse_args()
    with demands.stories(arguments.data) as stories, Pool() as pool:
        by_run = pool.map(demands.demands_of, stories + demands.labelled(arguments.data, arguments.unpacked), 8)
    asked = [demand for some in by_run for demand in some]
    weights = fitted_weights(asked)
    for name, some in (("weights of 1", {}), ("the fitted weights", weights)):
        print(f"With {name}, {sum(not demand.is_met(some) for demand in asked)} of {len(asked)} demands are not met.")

    stuck_weights = StuckWeights(by_trait=weights)
    if arguments.only_weights:
        shipped = named(calibration.shipped().model_copy(update={"stuck_weights": stuck_weights}))
    else:
        labelled = sheet.labelled(arguments.data, arguments.unpacked, split.TUNING)
        models = PRIORS.models | defect_models(sheet.with_records(labelled))
        start = PRIORS.model_copy(update={"models": models, "stuck_weights": stuck_weights})
        shipped = fitted(lessons.cases(arguments.data, arguments.unpacked, start), start)
    lines = [demand.model_dump_json(exclude_defaults=True) for demand in anchors_among(asked, weights)]
    for file, text in (
        (Path(calibration.__file__).with_name("shipped.json"), shipped.model_dump_json(indent=1)),
        (Path(learning_demands.__file__).with_name("anchors.json"), "[\n" + ",\n".join(lines) + "\n]"),
    ):
        file.write_text(text + "\n")
        print(f"Wrote {file}.")


if __name__ == "__main__":
    main()
