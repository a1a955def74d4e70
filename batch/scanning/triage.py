"""Which sessions are the worst, and which fail a gate."""

from collections import Counter
from collections.abc import Iterable

from stallwatch.monitor.record import Band, Record


def worst_first(records: Iterable[Record]) -> list[Record]:
    """By alerts, then by defects in the error and the warning band, then by PB. Among equals, no PB comes last."""

    def rank(record: Record) -> tuple[float, ...]:
        bands = Counter(defect.band for defect in record.defects.values())
        alerts = not record.open_alerts, not record.alerts
        return *alerts, -bands["error"], -bands["warning"], record.pb is None, record.pb or 0

    return sorted(records, key=rank)


def objections(record: Record, gate: Band) -> list[str]:
    """Why the session fails the gate, if it does. Any alert counts as an error, also one that has resolved."""
    # A budget alert resolves only if it said that the cost was unknown, and the run has stated it since.
    alerts = [alert for alert in record.alerts if alert.kind != "budget" or alert.resolved_step is None]
    reasons = [f"{alert.kind} alert at step {alert.step}" for alert in alerts]
    bands = ("error",) if gate == "error" else ("error", "warning")
    for band in bands:
        for name, defect in record.defects.items():
            if defect.band == band:
                reasons.append(f"{name} {band} (risk {defect.risk:.2f})")
    return reasons
