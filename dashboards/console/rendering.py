"""Templates, and the headers that keep a page to itself."""

import base64
import hashlib
import time
from importlib.resources import files
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from stallwatch.dashboards.console import charts, formats, glossary
from stallwatch.monitor.detectors.registry import DIMENSIONS
from stallwatch.monitor.text import digest

ASSETS = {
    name: (files(__package__).joinpath("static", name).read_text(encoding="utf-8"), media_type)
    for name, media_type in (("console.css", "text/css"), ("console.js", "text/javascript"))
}
# A page for someone who is not logged in can load nothing, so it carries the style within it.
_STYLE = ASSETS["console.css"][0]
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    f"style-src 'self' 'sha256-{base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}'",
    "img-src data:",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # under `no-referrer`, our own forms would have no origin
    "X-Content-Type-Options": "nosniff",
}


def url(path: str, /, **query: object) -> str:
    """
    >>> url("/", q="a&b", page=None, show=["1-2", "7-9"])
    '/?q=a%26b&show=1-2&show=7-9'
    """
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return f"{path}?{given}" if given else path


def session_url(session: str, /, **query: object) -> str:
    return url(f"/sessions/{quote(session, safe='')}", **query)


def here(request: Request, /, **changes: object) -> str:
    """The address of the page that was asked for, with some changes to its query."""
    query = {name: request.query_params.getlist(name) for name in request.query_params}
    return url(request.scope["raw_path"].decode("latin-1"), **query | changes)


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=formats.visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= formats.FILTERS
_TEMPLATES.globals |= {
    "url": url,
    "session_url": session_url,
    "here": here,
    "charts": charts,
    "glossary": glossary,
    "dimensions": DIMENSIONS,
    "inline_style": Markup(_STYLE),
    "assets": {name: url(f"/static/{name}", v=digest(text)) for name, (text, _) in ASSETS.items()},
}


def page(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    theme = request.cookies.get("stallwatch-theme", "")
    common = {"request": request, "now": time.time(), "theme": theme if theme in ("light", "dark") else "auto"}
    return HTMLResponse(_TEMPLATES.get_template(template).render(common | values), status)
