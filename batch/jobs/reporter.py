"""How a job's results become reports. `dashboards.reports.scheduled` does it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from stallwatch.batch.attribution.replayed import Replayed
    from stallwatch.batch.compare import Comparison
    from stallwatch.batch.fingerprints.model import FingerprintModel
    from stallwatch.batch.runs.run import Run
    from stallwatch.streams.store.reports import Draft


class Reporter(Protocol):
    """Writes the report of each kind. A report replaces an earlier one of its kind that has the same `key`."""

    def digest(self, now: float, runs: Sequence[Run], replays: Mapping[str, Replayed], completed: int) -> Draft:
        """`runs` are the newest of the `completed` sessions."""

    def drift(self, key: str, config: str, comparison: Comparison, after: Sequence[Run]) -> Draft:
        """`after` are the config's runs since it changed."""

    def fingerprints(self, model: FingerprintModel) -> Draft: ...

    def post_mortem(self, run: Run, sub_agents: Sequence[Run], replays: Mapping[str, Replayed]) -> Draft: ...

    def review(self, key: str, now: float, comparison: Comparison) -> Draft: ...
