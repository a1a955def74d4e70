"""How a job's results become reports. `dashboards.reports.scheduled` does it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from stallwatch.batch.attribution.bisection.result import Bisection
    from stallwatch.batch.attribution.replayed import Replayed
    from stallwatch.batch.brief import Brief
    from stallwatch.batch.compare import Comparison
    from stallwatch.batch.fingerprints.model import FingerprintModel
    from stallwatch.batch.runs.run import Run
    from stallwatch.streams.store.reports import Draft, Report


class Reporter(Protocol):
    """Writes the report of each kind. A report replaces an earlier one of its kind that has the same `key`."""

    def digest(self, brief: Brief) -> Draft:
        """Its summary has `message`, which is what a person is sent."""

    def drift(self, key: str, config: str, comparison: Comparison, after: Sequence[Run]) -> Draft:
        """`after` are the config's runs since it changed."""

    def fingerprints(self, model: FingerprintModel) -> Draft: ...

    def post_mortem(
        self, run: Run, sub_agents: Sequence[Run], replays: Mapping[str, Replayed], bisection: Bisection | None = None
    ) -> Draft: ...

    def review(self, key: str, now: float, comparison: Comparison) -> Draft: ...


class Delivery(Protocol):
    """How an attempt to send a report went."""

    @property
    def settled(self) -> list[str]:
        """The destinations that have it, or that will never take it."""

    @property
    def fault(self) -> str | None: ...

    @property
    def is_over(self) -> bool:
        """No destination is worth another attempt."""


class Sender(Protocol):
    """Sends a report to the `notify` addresses. `streams.notify.reports` does it."""

    def send(self, report: Report, settled: Collection[str]) -> Delivery: ...
