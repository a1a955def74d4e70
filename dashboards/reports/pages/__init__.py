"""Self-contained HTML reports: one file, with its styles and plots inside, that runs no script and loads nothing.

A template gives the body. `frame.html` adds the title, a list of its sections and the meaning of the terms that it has
used, which the `Page` has collected meanwhile.
"""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from stallwatch.dashboards.look import BASE_CSS
from stallwatch.dashboards.reports.pages.page import Page

_TEMPLATES = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ROOT = re.compile(r'<html lang="en" data-theme="auto" data-console="([^"]{0,2000})">')


def render(template: str, page: Page, **values: object) -> str:
    body = Markup(_TEMPLATES.get_template(template).render(values, page=page))
    return _TEMPLATES.get_template("frame.html").render(page=page, body=body, base_css=BASE_CSS)


def as_served(html: str, prefix: str, theme: str) -> str:
    """A stored report in the reader's theme, and with links to the console that serves it, wherever that is now.

    A log's text cannot pass for a link here, since its quotation marks are escaped.
    """
    root = _ROOT.search(html)
    if root is None:  # an earlier release wrote it
        return html
    html = html.replace(root[0], root[0].replace("auto", escape(theme), 1), 1)
    return html.replace(f'href="{root[1]}/', f'href="{escape(prefix)}/') if root[1] else html
