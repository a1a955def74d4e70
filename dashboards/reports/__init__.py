"""Reports as HTML, each in one file: of a session, a group of sessions, a comparison or a model."""

from stallwatch.dashboards.reports.comparison import comparison_page
from stallwatch.dashboards.reports.fingerprints import fingerprints_page
from stallwatch.dashboards.reports.group import group_page
from stallwatch.dashboards.reports.session import session_page

__all__ = ["comparison_page", "fingerprints_page", "group_page", "session_page"]
