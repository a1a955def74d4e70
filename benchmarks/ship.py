"""Rebuilds the calibration that stallwatch ships with.

python -m benchmarks.ship DATA
"""

import argparse
from pathlib import Path

from benchmarks import lessons, runs
from stallwatch.monitor.learning.learner import Weighed, fit
from stallwatch.monitor.risk import calibration
from stallwatch.monitor.risk.calibration import FAILURE, PRIORS, Calibration, Healthy, Logistic

FROM_NOTHING = 0.1  # the spread of the forecast's weights, whose prior is 0; wider ones rank unseen tasks worse


def outcomes(cases):
    return [case.outcome for case in cases if case.run.source == "corpus" and case.outcome]


def healthy(cases):
    """Passing runs and everyday sessions, but for those that are labelled as stuck."""
    real = (case for case in cases if case.run.source in ("corpus", "everyday") and case.run.label != "stuck")
    return [case for case in real if case.outcome and case.outcome.nearest is not None]


def fitted(cases):
    taught = {
        FAILURE: outcomes(cases),
        "stuck": [case.stuck for case in cases if case.stuck],
        "duplicate_step": [case.repetition for case in cases if case.repetition],
    }
    models = dict(PRIORS.models)
    for target, some in taught.items():
        if some:
            weights = fit([Weighed(lesson, 1) for lesson in some], models[target], FROM_NOTHING).weights
            models[target] = Logistic(weights=weights, labels=len(some), basis=(some[0].basis,))
    return Calibration(version=1, models=models, healthy=Healthy.of([c.outcome.nearest for c in healthy(cases)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    arguments = parser.parse_args()
    file = Path(calibration.__file__).with_name("shipped.json")
    file.write_text(fitted(lessons.cases(arguments.data, arguments.unpacked)).model_dump_json(indent=1) + "\n")
    print(f"Wrote {file}.")


if __name__ == "__main__":
    main()
