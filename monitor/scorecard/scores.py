"""From evidence to risks, bands, dimensions and PB, as in ProcBench (He et al., arXiv 2605.20251)."""

from collections.abc import Iterable
from statistics import fmean

from stallwatch.monitor.calibration import Calibration
from stallwatch.monitor.calibration.bands import ERROR, band_of
from stallwatch.monitor.calibration.features import context_of, features_of
from stallwatch.monitor.record import CONTROL_PARTS, DEFECTS, DIMENSIONS, Defect, Summary
from stallwatch.monitor.scorecard.member import Measures

QUALITY_SHARE = 0.7  # of PB; the rest is control
FRAGILE_BELOW = 0.65
DIGITS = 3
# How much of a part of control is lost at a risk of 1 for any of these defects.
_LOWERED_BY = {
    "interpretability": (0.5, ("ghost_context",)),
    "interruptibility": (0.4, ("long_chain",)),
    "correctability": (0.3, ("context_coupling", "tool_call_chain")),
}


def scored(summary: Summary, measures: Measures, calibration: Calibration) -> Summary:
    defects = {name: _defect(name, summary, measures, calibration) for name in DEFECTS}
    risks = {name: defect.risk for name, defect in defects.items() if defect.risk is not None}
    dimensions = {name: _mean(1 - risks[d] for d in parts if d in risks) for name, parts in DIMENSIONS.items()}
    control: dict[str, float | None] = dict.fromkeys(CONTROL_PARTS)
    for name, value in measures.control.items():
        weight, causes = _LOWERED_BY.get(name, (0, ()))
        control[name] = round(value * (1 - weight * max((risks.get(d, 0) for d in causes), default=0)), DIGITS)
    quality, preserved = _mean(dimensions.values()), _mean(control.values())
    pb = None
    if quality is not None and preserved is not None:
        pb = round(QUALITY_SHARE * quality + (1 - QUALITY_SHARE) * preserved, DIGITS)
    unsound = (pb is not None and pb < FRAGILE_BELOW) or sum(risk >= ERROR for risk in risks.values()) >= 2
    fragile = None if summary.outcome is None else summary.outcome == "pass" and unsound
    fields = {"defects": defects, "dimensions": dimensions, "control": control, "pb": pb, "fragile": fragile}
    stuck = _defect("stuck", summary, measures, calibration)
    return summary.model_copy(update=fields | {"stuck": stuck, "calibration": calibration.version})


def _defect(name: str, summary: Summary, measures: Measures, calibration: Calibration) -> Defect:
    model = calibration.models[name]
    if (evidence := measures.evidence.get(name)) is None:
        return Defect(labels=model.labels, basis=model.basis)
    features = features_of(name, evidence, summary.steps, context_of(summary.harness, summary.model))
    risk = round(model.risk(features), DIGITS)
    band = band_of(risk, measures.bands.get(name, "none"))
    evidence = round(evidence, DIGITS)
    return Defect(observable=True, evidence=evidence, risk=risk, band=band, labels=model.labels, basis=model.basis)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), DIGITS) if known else None
