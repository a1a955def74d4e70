"""Evidence to risk. A calibration is plain coefficients, which `monitor.learning` fits."""

from stallwatch.monitor.calibration.model import FAILURE, TARGETS, Calibration, Features, Logistic, shipped
from stallwatch.monitor.calibration.priors import PRIORS

__all__ = ["FAILURE", "PRIORS", "TARGETS", "Calibration", "Features", "Logistic", "shipped"]
