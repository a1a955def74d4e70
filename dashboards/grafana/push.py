"""Puts the dashboards into a running Grafana."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from grafana_api.grafana_api import GrafanaClientError, GrafanaException
from grafana_api.grafana_face import GrafanaFace

from stallwatch.client.context import without_credentials
from stallwatch.dashboards.grafana import FOLDER, dashboards
from stallwatch.dashboards.links import Links
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import excerpt

TIMEOUT = 30  # seconds


def push(links: Links, token: str) -> Iterator[str]:
    """Gives the address of each. The folder and the dashboards have fixed uids, so a second push replaces the first."""
    url = urlsplit(links.grafana)
    prefix = f"{url.path}/".lstrip("/")
    grafana = GrafanaFace(token, host=url.netloc, url_path_prefix=prefix, protocol=url.scheme, timeout=TIMEOUT)
    grafana.api.s.hooks["response"].append(_refuse_redirect)
    try:
        _make_folder(grafana)
        for board in dashboards(links):
            request = {
                "dashboard": board,
                "folderUid": FOLDER,
                "overwrite": True,
                "message": "stallwatch dashboards push",
            }
            if grafana.dashboard.update_dashboard(request)["uid"] != board["uid"]:
                raise ValueError
            yield f"{links.grafana}/d/{board['uid']}"
    except GrafanaException as error:
        raise UserError(_explain(error, links.grafana)) from None
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{links.grafana} does not answer as Grafana's API does; is a login page in front?") from None
    except OSError as error:
        raise UserError(f"Grafana at {links.grafana} cannot be reached ({type(error).__name__}).") from None


def _refuse_redirect(response: Any, **_: object) -> None:
    """The client would follow it with a GET in place of the POST, and Grafana would answer 404."""
    if response.status_code in (301, 302, 303):
        target = excerpt(without_credentials(response.headers.get("location", "").partition("?")[0]), 200)
        raise UserError(f"Grafana's address leads on to {target}; give its own address, with no login page in front.")


def _make_folder(grafana: GrafanaFace) -> None:
    try:
        grafana.folder.get_folder(FOLDER)
    except GrafanaClientError as error:
        if error.status_code not in (403, 404):  # one who may not see all folders gets 403 for a missing one
            raise
        _create_folder(grafana)


def _create_folder(grafana: GrafanaFace) -> None:
    try:
        grafana.folder.create_folder(FOLDER, uid=FOLDER)
    except GrafanaClientError as error:
        if error.status_code != 409:  # another push has just made it
            raise


def _explain(error: GrafanaException, url: str) -> str:
    if error.status_code in (401, 403):
        return (
            f"{url} refused the token; set STALLWATCH_GRAFANA_TOKEN to that of a service account with the role Editor."
        )
    said = error.response.get("message") if isinstance(error.response, dict) else None
    return f"{url} answered {error.status_code}: {excerpt(str(said or 'no reason given'), 200).rstrip('.')}."
