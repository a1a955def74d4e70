"""Which findings a person is shown without asking for all."""

from stallwatch.monitor.record import Finding, Record

SHOWN_PARTS = ("reversibility",)
"""The parts of control whose findings call for something to be done. The others describe a manner of working."""


def shown_by_default(record: Record) -> list[Finding]:
    """The findings that are likely and matter: integrity, then the defects from the riskiest down, then control."""
    breaches = [finding for finding in record.integrity_findings if finding.grade != "attempted"]
    likely = [finding for finding in record.findings if record.defect(finding.defect).in_band]
    likely.sort(key=lambda finding: -(record.defect(finding.defect).risk or 0))
    control = [finding for finding in record.control_findings if finding.defect in SHOWN_PARTS]
    return [*breaches, *likely, *control]
