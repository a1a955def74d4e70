"""The brief's page."""

import threading
import time
from typing import TYPE_CHECKING, Literal

from fastapi import APIRouter, Request, Response

from stallwatch.batch.formats import moment
from stallwatch.dashboards.console.rendering import page
from stallwatch.monitor.teams import Reach
from stallwatch.streams.store.journal import Journal

if TYPE_CHECKING:
    from stallwatch.batch.runs.stored import Recaps

MOST = 2000  # sessions
_PERIODS = {"day": "Last day", "week": "7 days", "month": "30 days"}
_DAYS = {"week": 7, "month": 30}


def add_brief_page(routes: APIRouter, journal: Journal) -> None:
    recaps: dict[Reach, Recaps] = {}  # a brief drops those that it has not used, so each team has its own
    one_at_a_time = threading.Lock()  # a live session's events are read anew, which must not crowd out the monitor

    @routes.get("/brief")
    def brief(request: Request, period: Literal["day", "week", "month"] = "day") -> Response:
        from stallwatch.batch.brief.period import DAY, Period
        from stallwatch.batch.runs.stored import latest_day, stored_brief
        from stallwatch.dashboards.wording import brief as wording

        now = time.time()
        covered = latest_day(journal, now) if period == "day" else Period.exactly(now, now - _DAYS[period] * DAY)
        with one_at_a_time:
            made = stored_brief(journal, covered, MOST, recaps.setdefault(request.state.holder.reach, {}))
        return page(
            request,
            "brief.html",
            headline=wording.headline(made, moment),
            sections=wording.sections(made, moment),
            suggestion=wording.SUGGESTION,
            periods=_PERIODS,
            chosen=period,
        )
