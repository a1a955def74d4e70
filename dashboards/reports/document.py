"""The report of a result that has no plots."""

from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.wording.document import Document


def document_page(document: Document) -> str:
    return render(
        "document.html",
        title=document.title,
        conclusions=document.conclusions,
        warnings=document.warnings,
        tables=document.tables,
    )
