"""Made-up session records, for what is built on them."""

from stallwatch.monitor.detectors.registry import CONTROL_PARTS, DEFECTS, DIMENSIONS
from stallwatch.monitor.record import Alert, Defect, Record, Tokens
from stallwatch.monitor.risk.bands import band_of


def record(session, risks=None, alert=None, **fields):
    """Only the defects in `risks` are observable. `alert` is "open" or "resolved"."""
    defects = dict.fromkeys(DEFECTS, Defect())
    for name, risk in (risks or {}).items():
        defects[name] = Defect(observable=True, evidence=risk / 2, risk=risk, band=band_of(risk))
    stuck = Alert(id="a", kind="stuck", step=7, resolved_step=9 if alert == "resolved" else None, why="It loops.")
    blank = dict.fromkeys(Record.model_fields.keys() - Record.model_construct().__dict__.keys())
    return Record(
        **blank
        | {"session": session, "source": f"{session}.jsonl", "state": "ended", "config": "a", "steps": 10, "tags": {}}
        | {"tokens": dict.fromkeys(Tokens.model_fields), "unpriced_models": [], "lost_events": 0, "defects": defects}
        | {"alerts": [stuck] * bool(alert), "alert_count": bool(alert), "open_alerts": ["stuck"] * (alert == "open")}
        | {"dimensions": dict.fromkeys(DIMENSIONS), "control": dict.fromkeys(CONTROL_PARTS)}
        | fields
    )
