"""Sessions as text for a person. A log's words are never read as markup or as terminal codes."""

from stallwatch.dashboards.terminal.calibration import calibration_report
from stallwatch.dashboards.terminal.cells import brief_hint
from stallwatch.dashboards.terminal.ranking import alert_notes, ranking_table, tally
from stallwatch.dashboards.terminal.screen import WIDE, as_text, show, width
from stallwatch.dashboards.terminal.session import session_card, session_report
from stallwatch.dashboards.terminal.sessions import session_table
from stallwatch.dashboards.terminal.signals import signal_receipt
from stallwatch.dashboards.terminal.usage import usage_report

__all__ = [
    "WIDE",
    "alert_notes",
    "as_text",
    "brief_hint",
    "calibration_report",
    "ranking_table",
    "session_card",
    "session_report",
    "session_table",
    "show",
    "signal_receipt",
    "tally",
    "usage_report",
    "width",
]
