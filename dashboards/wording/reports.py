"""The list of the scheduler's reports."""

from collections.abc import Iterable

from stallwatch.batch.formats import moment
from stallwatch.dashboards.wording.document import Document
from stallwatch.dashboards.wording.tables import Table
from stallwatch.streams.store.reports import Report


def document(reports: Iterable[Report]) -> Document:
    rows = [(report.id, moment(report.time), report.kind, report.summary["text"]) for report in reports]
    return Document("Reports", tables=[Table("Reports", ("id", "made", "kind", "says"), rows)])
