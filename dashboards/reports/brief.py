"""The brief as a page of its own."""

from markupsafe import Markup

from stallwatch.batch.brief import Brief
from stallwatch.batch.formats import moment
from stallwatch.dashboards.markup import QUOTED, with_code
from stallwatch.dashboards.reports.pages import render
from stallwatch.dashboards.wording import brief as wording
from stallwatch.dashboards.wording.ids import short_ids
from stallwatch.monitor.text import printable


def brief_page(brief: Brief) -> str:
    ids = sorted(brief.session_ids())
    return render(
        "brief.html",
        title=f"Brief of {moment(brief.made)}",
        headline=wording.headline(brief, moment),
        sections=wording.sections(brief, moment),
        suggestion=wording.SUGGESTION,
        ids=ids,
        names={id: printable(name) for id, name in short_ids(ids).items()},
        moment=moment,
        prose=_prose,
    )


def _prose(sentence: str) -> Markup:
    return with_code(QUOTED.split(printable(sentence)))
