"""The web console. Pages are rendered here, and work without their script, which only keeps them up to date."""

from fastapi import APIRouter, FastAPI

from stallwatch.dashboards.console.access import Access
from stallwatch.dashboards.console.actions import add_actions
from stallwatch.dashboards.console.addresses import UnderPrefix
from stallwatch.dashboards.console.pages import add_pages, add_unknown_page
from stallwatch.dashboards.console.site import Site
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.control import Control
from stallwatch.streams.pipeline import Sink
from stallwatch.streams.store.journal import Journal


def add_console(
    app: FastAPI, token: str, intake: Intake, sink: Sink, journal: Journal, lag: float, site: Site | None = None
) -> None:
    site = site or Site()
    access = Access(token, journal.database, site.proxy)
    journal = journal.for_requests()
    routes = APIRouter(route_class=access.guarded_route())
    add_pages(routes, journal, site)
    add_actions(routes, intake, sink, journal, Control(intake, sink, journal, lag))
    access.add_login(routes)
    add_unknown_page(routes)
    app.include_router(routes)
    app.add_middleware(UnderPrefix, site.prefix)
