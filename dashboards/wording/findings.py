"""Findings by their detector, with what they cost and what a person could do. Every view shows these words."""

from collections.abc import Iterable
from dataclasses import dataclass

from stallwatch.batch.formats import abbreviated, dollars, figure
from stallwatch.monitor.detectors.registry import DETECTORS
from stallwatch.monitor.findings import by_detector, cost_of, shown_by_default
from stallwatch.monitor.record import Band, Cost, Finding, Record, Summary
from stallwatch.monitor.text import at_least, counted

EXAMPLES = 3  # findings of each detector
_DETECTORS = {detector.name: detector for detector in DETECTORS}


@dataclass(frozen=True)
class Concern:
    """The findings of one detector in one session."""

    name: str
    band: Band
    likelihood: str
    """Empty unless it is a defect."""
    findings: list[Finding]
    cost: str
    """Of them all. Empty if it is not known."""
    remedy: str

    @property
    def examples(self) -> list[Finding]:
        """The costliest, in the order of their steps."""
        costliest = sorted(self.findings, key=_size, reverse=True)[:EXAMPLES]
        return sorted(costliest, key=lambda finding: finding.step)


def concerns(record: Record) -> list[Concern]:
    """Those that are shown by default."""
    return _grouped(shown_by_default(record), record)


def all_concerns(record: Record) -> list[Concern]:
    """In the same order, with the exempted findings too."""
    by_risk = sorted(record.findings, key=lambda finding: -(record.defect(finding.defect).risk or 0))
    return _grouped([*record.integrity_findings, *by_risk, *record.control_findings, *record.exempted], record)


def cost_in_words(cost: Cost | None, summary: Summary) -> str:
    """Such as "2 steps, 81k tokens, $0.12". What is unknown or nothing is left out."""
    if cost is None:
        return ""
    parts = []
    if cost.steps:
        parts.append(counted(cost.steps, "step"))
    if cost.tokens:
        parts.append(
            f"{abbreviated(cost.tokens)} tokens" if cost.steps else f"{abbreviated(cost.tokens)} tokens carried"
        )
    if cost.usd:
        parts.append(at_least(dollars(cost.usd), summary.cost_is_lower_bound))
    return ", ".join(parts)


def coverage(summary: Summary) -> str:
    """Silence about a defect that the log cannot show must not pass for health."""
    seen = sum(defect.observable for defect in summary.defects.values())
    parts = sum(value is not None for value in summary.control.values())
    return (
        f"The log can show {seen} of {len(summary.defects)} defects "
        f"and {parts} of {len(summary.control)} parts of control."
    )


def _grouped(findings: Iterable[Finding], record: Record) -> list[Concern]:
    return [_concern(name, found, record) for name, found in by_detector(findings).items()]


def _concern(name: str, findings: list[Finding], record: Record) -> Concern:
    defect = record.defect(name)
    likelihood = ""
    if defect.risk is not None:
        likelihood = (
            f"risk {figure(defect.risk)}" if defect.is_calibrated else f"uncalibrated risk {figure(defect.risk)}"
        )
    # The detector's, since the findings of an older release have none.
    detector = _DETECTORS.get(name)
    remedy = detector.remedy if detector and not all(finding.exempt for finding in findings) else None
    return Concern(name, defect.band, likelihood, findings, cost_in_words(cost_of(findings), record), remedy or "")


def _size(finding: Finding) -> tuple[float, int, int]:
    cost = finding.cost
    return (cost.usd or 0, cost.tokens or 0, cost.steps) if cost else (0, 0, 0)
