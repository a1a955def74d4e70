"""From evidence to risks, bands, dimensions and PB, as in ProcBench (He et al., arXiv 2605.20251)."""

from collections.abc import Iterable, Mapping
from statistics import fmean

from stallwatch.monitor.detectors.family import Measures
from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS, DIMENSIONS
from stallwatch.monitor.record import STUCK, Defect, Summary
from stallwatch.monitor.risk.bands import band_of
from stallwatch.monitor.risk.calibration import Calibration
from stallwatch.monitor.risk.features import context_of, features_of

QUALITY_SHARE = 0.7  # of PB; the rest is control preservation
FRAGILE_BELOW = 0.65  # PB
FRAGILE_ERRORS = 2  # defects in the `error` band
DIGITS = 3


def scored(
    summary: Summary, measures: Measures, calibration: Calibration, kept: Mapping[str, Defect] | None = None
) -> Summary:
    """The summary with its scorecard filled in. What is in `kept`, by the name of a defect or `stuck`, stays so."""
    known = kept or {}
    defects = {name: known.get(name) or _defect(name, summary, measures, calibration) for name in DEFECTS}
    risks = {name: defect.risk for name, defect in defects.items() if defect.risk is not None}
    dimensions = {
        dimension: _mean(1 - risks[name] for name in names if name in risks) for dimension, names in DIMENSIONS.items()
    }
    control = {name: _control_part(name, measures, risks) for name in CONTROL_PARTS}
    pb = _pb(quality=_mean(dimensions.values()), preservation=_mean(control.values()))
    scorecard = {
        "stuck": known.get(STUCK) or _defect(STUCK, summary, measures, calibration),
        "defects": defects,
        "dimensions": dimensions,
        "control": control,
        "pb": pb,
        "fragile": _is_fragile(summary.outcome, pb, defects.values()),
        "calibration": calibration.version,
    }
    return summary.model_copy(update=scorecard)


def _defect(name: str, summary: Summary, measures: Measures, calibration: Calibration) -> Defect:
    model = calibration.model(name)
    evidence = measures.evidence.get(name)
    if evidence is None:
        return Defect(labels=model.labels, basis=model.basis)
    features = features_of(name, evidence, summary.steps, context_of(summary.harness, summary.model))
    risk = round(model.risk(features), DIGITS)
    return Defect(
        observable=True,
        evidence=round(evidence, DIGITS),
        risk=risk,
        band=band_of(risk, measures.bands.get(name, "none"), model.is_calibrated),
        labels=model.labels,
        basis=model.basis,
    )


def _control_part(name: str, measures: Measures, risks: dict[str, float]) -> float | None:
    if name not in measures.control:
        return None
    part = CONTROL_PARTS[name]
    worst = max((risks.get(defect, 0) for defect in part.lowered_by), default=0)
    return round(measures.control[name] * (1 - part.largest_loss * worst), DIGITS)


def _pb(quality: float | None, preservation: float | None) -> float | None:
    if quality is None or preservation is None:
        return None
    return round(QUALITY_SHARE * quality + (1 - QUALITY_SHARE) * preservation, DIGITS)


def _is_fragile(outcome: str | None, pb: float | None, defects: Iterable[Defect]) -> bool | None:
    if outcome is None:
        return None
    errors = [defect for defect in defects if defect.band == "error"]
    is_unsound = (pb is not None and pb < FRAGILE_BELOW) or len(errors) >= FRAGILE_ERRORS
    return outcome == "pass" and is_unsound


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(fmean(known), DIGITS) if known else None
