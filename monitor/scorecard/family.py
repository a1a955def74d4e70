"""The defects that span a parent and its sub-agents. They are worked out when a record is read."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from stallwatch.monitor.calibration import Calibration
from stallwatch.monitor.record import Finding, Summary
from stallwatch.monitor.scorecard.defects import ACROSS_AGENTS
from stallwatch.monitor.scorecard.member import Member
from stallwatch.monitor.scorecard.relatives import Relative, relatives
from stallwatch.monitor.scorecard.scores import scored


def assess(
    sessions: Sequence[tuple[Summary, Member]], calibrations: Callable[[int], Calibration]
) -> dict[str, tuple[Summary, list[Finding]]]:
    """Takes any sessions, and gives a new summary and further findings for those that have relatives."""
    by_id = {summary.session: (summary, member) for summary, member in sessions}
    families: dict[str, dict[str, Relative]] = defaultdict(dict)
    for relative in sorted(relatives(by_id), key=lambda relative: relative.summary.session):
        families[relative.member.root][relative.summary.session] = relative
    evidence: dict[str, dict[str, float]] = defaultdict(dict)
    findings: dict[str, list[Finding]] = defaultdict(list)
    for family in families.values():
        for defect, measure in ACROSS_AGENTS.items():
            for session, value, found in measure(family):
                evidence[session][defect] = value
                findings[session] += found
    assessed = {}
    for id, more in evidence.items():
        summary, member = by_id[id]
        measures = member.measures.model_copy(update={"evidence": member.measures.evidence | more})
        assessed[id] = scored(summary, measures, calibrations(summary.calibration or 1)), findings[id]
    return assessed
