"""Fits the risk of each defect on the labelled runs."""

import math

from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.learning.examples import HEAVIEST, TrainingExample
from stallwatch.monitor.learning.learner import Weighed, fit
from stallwatch.monitor.risk.calibration import PRIORS, Logistic
from stallwatch.monitor.risk.features import USUAL_STEPS, features_of

FEWEST_RUNS = 60
FEWEST_WITH_DEFECT = 10  # runs; with fewer, the labels say too little of the risks that matter


def defect_models(scanned):
    """Takes labelled runs with their records. A defect that too few of them show is left out, and keeps its prior."""
    models = {}
    for name in DEFECTS:
        shown = [(case, record) for case, record in scanned if record.defect(name).observable and case.answers[name]]
        with_defect = [case for case, _ in shown if any(case.answers[name])]
        if len(shown) >= FEWEST_RUNS and len(with_defect) >= FEWEST_WITH_DEFECT:
            examples = [example for case, record in shown for example in examples_of(name, case, record, HEAVIEST)]
            weights = fit([Weighed(example, example.weight) for example in examples], PRIORS.model(name)).weights
            models[name] = Logistic(weights=weights, labels=len(shown), basis=("model",))
    return models


def examples_of(name, case, record, heaviest=math.inf):
    """One for each reading. They share the run's weight.

    They leave out harness, model and length, whose effects so few runs cannot tell apart. A team's labels can.
    """
    defect = record.defect(name)
    features = features_of(name, defect.evidence, USUAL_STEPS, context={})
    answers = case.answers[name]
    weight = min(heaviest, 1 / case.chance) / len(answers)
    known = {"target": name, "subject": case.run.path.name, "basis": "model", "rows": [features]}
    return [TrainingExample(**known, label=bool(steps), weight=weight, forecast=defect.risk) for steps in answers]
