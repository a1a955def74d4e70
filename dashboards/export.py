"""All that Prometheus, Alertmanager and Grafana need, as files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
    """Where the servers reach one another."""

    targets: Sequence[str]
    prometheus: str
    alertmanager: str
    webhooks: Mapping[str, str]
    token: str | None
    """For Prometheus to scrape with."""


def export(folder: Path, links: Links, stack: Stack) -> list[Path]:
    boards = {f"{board['uid']}.json": json.dumps(board, indent=2) + "\n" for board in grafana.dashboards(links)}
    provider = grafana.provider(folder.resolve() / "grafana/dashboards")
    token_file = _TOKEN_FILE if stack.token else None
    texts = {
        "prometheus/prometheus.yml": prometheus.scrape_config(stack.targets, stack.alertmanager, token_file),
        **({_TOKEN: f"{stack.token}\n"} if stack.token else {}),
        **{f"prometheus/rules/{name}": text for name, text in sorted(prometheus.rule_files(links).items())},
        "prometheus/assets/runbooks.html": prometheus.runbooks_page(),
        _ALERTMANAGER: prometheus.alertmanager_config(stack.webhooks),
        **{f"grafana/dashboards/{name}": text for name, text in boards.items()},
        "grafana/provisioning/dashboards/stallwatch.yml": yaml.safe_dump(provider),
        "grafana/provisioning/datasources/stallwatch.yml": yaml.safe_dump(grafana.data_source(stack.prometheus)),
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in PRIVATE:
            write_private(folder / name, text)
        else:
            (folder / name).write_text(text, encoding="utf-8")
    return [folder / name for name in texts]
