"""The risks before any label. The shipped calibration starts from them."""

import math

from stallwatch.monitor.calibration.features import USUAL_ALERT, features_of
from stallwatch.monitor.calibration.model import FAILURE, Calibration, Healthy, Logistic
from stallwatch.monitor.record import DEFECTS

WITHOUT_EVIDENCE = 0.03
AT_CUT = 0.55
AT_ALERT = 0.8


def _through(target: str, risk: float) -> Logistic:
    """The curve that has this risk at the cut, or at the usual threshold."""
    rise = _logit(risk) - _logit(WITHOUT_EVIDENCE)
    return Logistic(weights={"bias": _logit(risk), "evidence": -rise / features_of(target, 0, 0, {})["evidence"]})


def _logit(risk: float) -> float:
    return math.log(risk / (1 - risk))


PRIORS = Calibration(
    version=0,
    models={
        "stuck": _through("stuck", AT_ALERT),
        **{defect: _through(defect, AT_CUT) for defect in DEFECTS},
        FAILURE: Logistic(weights={}),
    },
    healthy=Healthy.of([USUAL_ALERT]),
)
