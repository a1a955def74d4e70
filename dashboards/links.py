"""Where people reach the console and Grafana."""

import re
from typing import NamedTuple


class Links(NamedTuple):
    """The addresses that rules and dashboards link to."""

    console: str = "http://127.0.0.1:7447"
    grafana: str = "http://127.0.0.1:3000"

    def replace_defaults(self, text: str) -> str:
        """
        >>> Links(console="https://example.org/agents").replace_defaults("http://127.0.0.1:7447/calibration")
        'https://example.org/agents/calibration'
        """
        ours = dict(zip(Links(), self, strict=True))
        return re.sub("|".join(map(re.escape, ours)), lambda default: ours[default[0]], text)
