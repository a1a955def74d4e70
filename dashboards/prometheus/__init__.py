"""The files of Prometheus and Alertmanager, for one deployment."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files

import yaml
from markdown_it import MarkdownIt

from stallwatch.dashboards.links import Links

_HERE = files(__name__)
_ALERTMANAGER = "alertmanager.yml"
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Runbooks · stallwatch</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 48rem; margin: 2rem auto 80vh; padding: 0 1rem }
h2 { margin-top: 2.5rem; overflow-wrap: anywhere }
h2:target { background: #fff6e5 }
th, td { text-align: left; vertical-align: top; padding: .25rem .75rem .25rem 0 }
</style>
"""


def rule_files(links: Links) -> dict[str, str]:
    """As they lie here, they link to the default addresses, and so work on one machine without an export."""
    shipped = (file for file in _HERE.iterdir() if file.name.endswith(".yml") and file.name != _ALERTMANAGER)
    return {file.name: links.replace_defaults(file.read_text(encoding="utf-8")) for file in shipped}


def scrape_config(targets: Sequence[str], alertmanager: str, token_file: str | None) -> str:
    """Prometheus looks for `token_file` in the folder of its configuration."""
    job: dict[str, object] = {"job_name": "stallwatch", "static_configs": [{"targets": list(targets)}]}
    if token_file:
        job["authorization"] = {"credentials_file": token_file}
    settings = {
        "global": {"scrape_interval": "15s", "evaluation_interval": "15s"},
        "rule_files": ["rules/*.yml"],
        "scrape_configs": [job],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
    }
    return yaml.safe_dump(settings, sort_keys=False)


def alertmanager_config(webhooks: Mapping[str, str], of_teams: Mapping[str, Mapping[str, str]] | None = None) -> str:
    """`webhooks` has an address by the name of a receiver. `of_teams` has such by the value of the tag `team`."""
    settings = yaml.safe_load((_HERE / _ALERTMANAGER).read_text(encoding="utf-8"))
    for receiver in settings["receivers"]:
        if url := webhooks.get(receiver["name"]):
            receiver |= _sending_to(url)
    tickets = settings["route"]
    [pages] = tickets["routes"]
    for route in (pages, tickets):
        kind = route["receiver"]
        for team, own in (of_teams or {}).items():
            if kind in own:
                name = f"{kind}-{team}"
                matcher = f"team = {json.dumps(team, ensure_ascii=False)}"
                route.setdefault("routes", []).append({"matchers": [matcher], "receiver": name})
                settings["receivers"].append({"name": name, **_sending_to(own[kind])})
    return yaml.safe_dump(settings, sort_keys=False)


def _sending_to(url: str) -> dict[str, object]:
    return {"webhook_configs": [{"url": url, "send_resolved": True}]}


def runbooks_page() -> str:
    """Prometheus serves it, since that is sure to be up when an alert fires."""
    html = MarkdownIt().enable("table").render((_HERE / "runbooks.md").read_text(encoding="utf-8"))
    return _PAGE + re.sub(r"<h2>(\w+)", r'<h2 id="\1">\1', html)
