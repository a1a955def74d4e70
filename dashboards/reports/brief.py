"""The brief as a page of its own."""

from stallwatch.batch.brief import Brief
from stallwatch.batch.formats import moment
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.reports.pages.page import Page
from stallwatch.dashboards.wording import brief as wording
from stallwatch.dashboards.wording.ids import short_ids


def brief_page(brief: Brief, console: str | None = None) -> str:
    ids = sorted(brief.session_ids())
    return render(
        "brief.html",
        Page("Brief", f"Brief of {moment(brief.made)}", console),
        headline=wording.headline(brief, moment),
        sections=wording.sections(brief, moment),
        suggestion=wording.SUGGESTION,
        ids=ids,
        names=short_ids(ids),
        moment=moment,
    )
