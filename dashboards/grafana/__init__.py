"""Grafana's dashboards, and the files that provision them."""

import json
from pathlib import Path
from typing import Any

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from stallwatch.dashboards.grafana import calibration, defects, fleet, pipeline
from stallwatch.dashboards.grafana.board import DATA_SOURCE_UID
from stallwatch.dashboards.links import Links

FOLDER = "stallwatch"  # its title and its uid

Json = dict[str, Any]


def dashboards(links: Links) -> list[Json]:
    built = [module.dashboard(links).build() for module in (fleet, defects, calibration, pipeline)]
    boards: list[Json] = json.loads(JSONEncoder().encode(built))
    for board in boards:
        for link in board["links"]:
            del link["placement"]  # the SDK always sets it, which hides the link in a menu
    return boards


def provider(dashboards: Path) -> Json:
    files = {"type": "file", "options": {"path": str(dashboards)}}
    return {"apiVersion": 1, "providers": [{"name": "stallwatch", "folder": FOLDER, "folderUid": FOLDER, **files}]}


def data_source(prometheus: str) -> Json:
    source = {"name": "stallwatch", "uid": DATA_SOURCE_UID, "type": "prometheus", "access": "proxy", "url": prometheus}
    return {"apiVersion": 1, "datasources": [source | {"jsonData": {"timeInterval": "15s"}}]}
