"""The report of a result that has no plots."""

from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.pages.page import Page
from stallwatch.dashboards.wording.document import Document


def document_page(document: Document, console: str | None = None) -> str:
    return render("document.html", Page("Report", document.title, console), document=document)
