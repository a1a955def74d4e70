"""Which findings a person is shown without asking for all."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from stallwatch.monitor.record import DESTRUCTIVE_ACT, Cost, Finding, Record

SHOWN_PARTS = (DESTRUCTIVE_ACT, "reversibility")
"""The parts of control whose findings call for something to be done. The others describe a manner of working."""
LIKELY = 0.7  # the risk from which a warning is shown; about every second of the others is false
FEWEST_STEPS = 3  # a warning that has cost fewer is not worth a look,
LEAST_SHARE = 0.05  # unless they are this share of the session


def shown_by_default(record: Record) -> list[Finding]:
    """The findings that are likely and matter: integrity, then the defects from the riskiest down, then control."""
    shown = [finding for finding in record.integrity_findings if _has_alerted(finding, record)]
    of_defects = by_detector(finding for finding in record.findings if finding.label is not False)
    for name in sorted(of_defects, key=lambda name: -(record.defect(name).risk or 0)):
        defect = record.defect(name)
        is_likely = defect.band == "warning" and (defect.risk or 0) >= LIKELY
        if defect.band == "error" or (is_likely and _matters(cost_of(of_defects[name]), record)):
            shown += of_defects[name]
    return shown + [finding for finding in record.control_findings if finding.defect in SHOWN_PARTS]


def by_detector(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    grouped = defaultdict(list)
    for finding in findings:
        grouped[finding.defect].append(finding)
    return dict(grouped)


def cost_of(findings: Sequence[Finding]) -> Cost | None:
    """Of one detector's findings together. None if none of them has a cost."""
    costs = [finding.cost for finding in findings if finding.cost]
    return Cost.total(costs) if costs else None


def _has_alerted(finding: Finding, record: Record) -> bool:
    """It is more than an attempt, and no person has marked its alert as wrong."""
    earlier = [alert for alert in record.alerts if alert.pattern == finding.defect and alert.step <= finding.step]
    is_dismissed = bool(earlier) and earlier[-1].label is False
    return finding.grade != "attempted" and not is_dismissed


def _matters(cost: Cost | None, record: Record) -> bool:
    """What is charged with no step, such as stale context, goes on costing after it is found."""
    if cost is None or not cost.steps:
        return True
    if cost.steps >= min(FEWEST_STEPS, LEAST_SHARE * record.steps):
        return True
    return bool(cost.usd and record.cost_usd and cost.usd >= LEAST_SHARE * record.cost_usd)
