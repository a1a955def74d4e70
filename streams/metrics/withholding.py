"""The metrics for a scraper that has shown no token: every series and value, but none of a log's text."""

import re
from collections.abc import Iterator
from copy import copy

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from stallwatch.monitor.text import digest

_TEXT = ("why", "project")  # they quote commands, errors and folders
_NAME = re.compile(r"[\w.:/@+()\[\]-]*")


class WithoutText(Collector):
    """A collector that passes on another's metrics, with the text taken out of their labels."""

    def __init__(self, whole: Collector) -> None:
        self._whole = whole

    def collect(self) -> Iterator[Metric]:
        for family in map(copy, self._whole.collect()):
            family.samples = [
                sample._replace(labels={label: _public(label, value) for label, value in sample.labels.items()})
                for sample in family.samples
            ]
            yield family


def _public(label: str, value: str) -> str:
    """Rules group by names, links need the session's id, and routes the team. Any other name that is more than a word
    could be anything.

    >>> _public("why", "Ran `make` 4 times."), _public("config", "codex/gpt-5"), len(_public("config", "two words"))
    ('', 'codex/gpt-5', 16)
    """
    if label in _TEXT:
        return ""
    if label in ("session", "team") or _NAME.fullmatch(value):
        return value
    return digest(value)
