"""All that Prometheus, Alertmanager and Grafana need, as files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from stallwatch.dashboards import grafana, prometheus
from stallwatch.dashboards.links import Links
from stallwatch.streams.private_files import write_private

_TOKEN_FILE = "token"
_TOKEN = f"prometheus/{_TOKEN_FILE}"
_ALERTMANAGER = "alertmanager/alertmanager.yml"
PRIVATE = (_TOKEN, _ALERTMANAGER)  # a receiver's address is a secret, also one that is filled in later


@dataclass(frozen=True)
class Stack:
    """The addresses at which the servers reach one another."""

    targets: Sequence[str]
    prometheus: str
    alertmanager: str
    webhooks: Mapping[str, str]
    token: str | None
    """For Prometheus to scrape with."""
    team_webhooks: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


def export(folder: Path, links: Links, stack: Stack) -> list[Path]:
    """Writes the files, and gives their paths."""
    texts = _prometheus_files(links, stack) | _grafana_files(folder, links, stack)
    for name, text in texts.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if name in PRIVATE:
            write_private(file, text)
        else:
            file.write_text(text, encoding="utf-8")
    return [folder / name for name in texts]


def _prometheus_files(links: Links, stack: Stack) -> dict[str, str]:
    token_file = _TOKEN_FILE if stack.token else None
    texts = {"prometheus/prometheus.yml": prometheus.scrape_config(stack.targets, stack.alertmanager, token_file)}
    if stack.token:
        texts[_TOKEN] = f"{stack.token}\n"
    for name, text in sorted(prometheus.rule_files(links).items()):
        texts[f"prometheus/rules/{name}"] = text
    texts["prometheus/assets/runbooks.html"] = prometheus.runbooks_page()
    texts[_ALERTMANAGER] = prometheus.alertmanager_config(stack.webhooks, stack.team_webhooks)
    return texts


def _grafana_files(folder: Path, links: Links, stack: Stack) -> dict[str, str]:
    texts = {}
    for board in grafana.dashboards(links):
        texts[f"grafana/dashboards/{board['uid']}.json"] = json.dumps(board, indent=2) + "\n"
    provider = grafana.provider(folder.resolve() / "grafana/dashboards")
    texts["grafana/provisioning/dashboards/stallwatch.yml"] = yaml.safe_dump(provider)
    texts["grafana/provisioning/datasources/stallwatch.yml"] = yaml.safe_dump(grafana.data_source(stack.prometheus))
    return texts
