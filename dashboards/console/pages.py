"""The routes that only read."""

import time
from itertools import groupby
from typing import Annotated, get_args

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import func, select

from stallwatch.dashboards.console import fleet, timeline
from stallwatch.dashboards.console.history import History
from stallwatch.dashboards.console.rendering import ASSETS, page
from stallwatch.dashboards.console.review import review_after
from stallwatch.dashboards.console.session import SessionView
from stallwatch.dashboards.console.spending import spending_today
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.record import AlertKind, Record
from stallwatch.monitor.risk.quality import FEWEST_PLOTTED
from stallwatch.monitor.sources.intake import storable
from stallwatch.streams.api.gateway import NO_SUCH_SESSION
from stallwatch.streams.api.report_routes import REPORT_HEADERS
from stallwatch.streams.store import tables
from stallwatch.streams.store.jobs import JobStore
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.reports import get_report, list_reports

AGES_AFTER = 30  # seconds for which a page without news may say the same of how long ago things were


def add_pages(routes: APIRouter, journal: Journal) -> None:
    @routes.get("/")
    def sessions(request: Request, filters: Annotated[fleet.Filters, Query()]) -> Response:
        counts = fleet.counts(journal)
        if not counts.stored:
            return page(request, "connect.html", is_first=True)
        entries, more = fleet.find(journal, filters)
        choices = {
            "state": ["alerting", "live", "running", "waiting", "paused", "ended"],
            "alert": [fleet.ANY, *get_args(AlertKind)],
            "defect": [fleet.ANY, *DEFECTS],
            **fleet.choices(journal),
        }
        groups = [(name, list(group)) for name, group in groupby(entries, lambda entry: entry.group)]
        return page(
            request,
            "sessions.html",
            counts=counts,
            spending=spending_today(journal, time.time()),
            groups=groups,
            more=more,
            filters=filters,
            choices=choices,
        )

    @routes.get("/sessions/{id:path}")
    def session(request: Request, id: str, wishes: Annotated[timeline.Wishes, Query()]) -> Response:
        with journal.database.transaction() as connection:
            version = History(connection, storable(id)).version()
        headers = {"ETag": f'W/"{version}-{int(time.time() // AGES_AFTER)}"'}
        if version and request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        view = SessionView(journal, record_of(journal, id), wishes)
        response = page(request, "session.html", view=view, record=view.record, at_once=timeline.UNFOLDED)
        response.headers.update(headers)
        return response

    @routes.get("/step")
    def step(request: Request, session: str, number: Annotated[int, Query(ge=1, lt=2**53)]) -> Response:
        with journal.database.transaction() as connection:
            whole = History(connection, storable(session)).whole(number)
        if not whole:
            raise HTTPException(404, "There is no such step.")
        return page(request, "step.html", step=whole)

    @routes.get("/review")
    def review(request: Request, after: str = "") -> Response:
        return page(request, "review.html", review=review_after(journal, storable(after)))

    @routes.get("/calibration")
    def calibration(request: Request) -> Response:
        return page(request, "calibration.html", status=journal.calibrations.status(), fewest_plotted=FEWEST_PLOTTED)

    @routes.get("/reports")
    def reports(request: Request, kind: str = "") -> Response:
        with journal.database.transaction() as connection:
            counted = connection.execute(select(tables.reports.c.kind, func.count()).group_by("kind"))
            kinds = {name: count for name, count in counted}
        jobs = JobStore(journal.database).states()
        failing = {name: job for name, job in jobs.items() if job.failures}
        listed = list_reports(journal.database, kind)
        return page(
            request, "reports.html", reports=listed, kind=kind, kinds=kinds, failing=failing, has_scheduler=bool(jobs)
        )

    @routes.get("/reports/{id}")
    def report(id: str) -> Response:
        if not (found := get_report(journal.database, id)):
            raise HTTPException(404, "There is no such report.")
        return HTMLResponse(found[1], headers=REPORT_HEADERS)

    @routes.get("/connect")
    async def connect(request: Request) -> Response:
        return page(request, "connect.html", is_first=False)

    @routes.get("/static/{name}")
    async def asset(name: str) -> Response:
        if name not in ASSETS:
            raise HTTPException(404, "There is no such file.")
        text, media_type = ASSETS[name]
        # Its address changes with its content.
        return Response(text, media_type=media_type, headers={"Cache-Control": "private, max-age=31536000, immutable"})


def record_of(journal: Journal, session: str) -> Record:
    if record := journal.record(storable(session)):
        return record
    raise HTTPException(404, NO_SUCH_SESSION)
