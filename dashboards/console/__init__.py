"""The web console. Pages are rendered here, and work without their script, which only keeps them up to date."""

from fastapi import APIRouter, FastAPI

from stallwatch.dashboards.console.access import Access
from stallwatch.dashboards.console.actions import add_actions
from stallwatch.dashboards.console.pages import add_pages
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.control import Control
from stallwatch.streams.pipeline import Sink
from stallwatch.streams.store.journal import Journal


def add_console(app: FastAPI, token: str, intake: Intake, sink: Sink, journal: Journal, lag: float) -> None:
    access = Access(token, journal.database)
    routes = APIRouter(route_class=access.guarded_route())
    add_pages(routes, journal)
    add_actions(routes, intake, sink, journal, Control(intake, sink, journal, lag))
    access.add_login(routes)
    app.include_router(routes)
