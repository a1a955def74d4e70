"""Adds the defects that span a parent and its sub-agents. They are worked out when a record is read."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from stallwatch.monitor.detectors.family import Assessment, Family, Member, families_of
from stallwatch.monitor.detectors.registry import FAMILY_DEFECTS
from stallwatch.monitor.record import STUCK, Cost, Finding, Summary
from stallwatch.monitor.risk.calibration import Calibration
from stallwatch.monitor.risk.scores import scored

log = logging.getLogger(__name__)


def assess(
    sessions: Sequence[tuple[Summary, Member]], calibrations: Callable[[int], Calibration]
) -> dict[str, tuple[Summary, list[Finding]]]:
    """Takes any sessions, and gives a new summary and further findings for those that have relatives."""
    by_id = {summary.session: (summary, member) for summary, member in sessions}
    evidence, findings = evidence_of(by_id)
    return {id: (with_shared(*by_id[id], shared, calibrations), findings[id]) for id, shared in evidence.items()}


def evidence_of(
    by_id: dict[str, tuple[Summary, Member]],
) -> tuple[dict[str, dict[str, float]], dict[str, list[Finding]]]:
    """By session, its evidence of each defect that spans its family, and its findings of those."""
    evidence: dict[str, dict[str, float]] = defaultdict(dict)
    findings: dict[str, list[Finding]] = defaultdict(list)
    for family in families_of(by_id):
        for defect, assessment in _assessments(family):
            evidence[assessment.session][defect] = assessment.evidence
            findings[assessment.session] += map(_with_cost_and_remedy, assessment.findings)
    return evidence, findings


def with_shared(
    summary: Summary, member: Member, shared: dict[str, float], calibrations: Callable[[int], Calibration]
) -> Summary:
    measures = member.measures.model_copy(update={"evidence": member.measures.evidence | shared})
    # An earlier release may have scored the session's own defects by other rules, and its record must not change.
    own = {name: defect for name, defect in summary.defects.items() if name not in shared} | {STUCK: summary.stuck}
    return scored(summary, measures, calibrations(summary.calibration or 1), kept=own)


def _with_cost_and_remedy(finding: Finding) -> Finding:
    """The tokens of single steps are no longer at hand, so it is charged with its step alone."""
    if finding.exempt:
        return finding
    remedy = FAMILY_DEFECTS[finding.defect].remedy
    return finding.model_copy(update={"cost": Cost(steps=1, tokens=None, usd=None), "remedy": remedy})


def _assessments(family: Family) -> Iterator[tuple[str, Assessment]]:
    for name, detector in FAMILY_DEFECTS.items():
        try:
            assessments = list(detector.assess_family(family))
        except Exception:  # the defect stays unobservable, and the record can still be read
            log.exception("The detector %s failed on the family of session %s.", name, min(family))
            continue
        for assessment in assessments:
            yield name, assessment
