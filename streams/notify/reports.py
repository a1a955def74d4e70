"""Sends a stored report to the `notify` addresses. The job that wrote it keeps track of the attempts."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from stallwatch.streams.store.reports import Report


class Delivery(NamedTuple):
    """How one attempt went."""

    settled: list[str]
    """The destinations that have the report, or that will never take it."""
    fault: str | None
    is_over: bool


class ReportSender:
    """The sender of reports whose summary has a `message`."""

    def __init__(
        self, addresses: Sequence[str], console_url: str, of_teams: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """A report whose summary has a `team` goes to that team's addresses alone, and no other goes there."""
        self._addresses = addresses
        self._of_teams = of_teams or {}
        self._console_url = console_url

    def send(self, report: Report, settled: Collection[str]) -> Delivery:
        # The channels are slow to import, and most jobs send nothing.
        from stallwatch.streams.notify.channels import Notification, NotSent, channels

        text = report.summary["message"]
        team = report.summary.get("team")
        link = f"{self._console_url}/reports/{report.id}"
        note = Notification(
            report.id, report.kind, report.title, text, session="", harness=None, project=None, link=link, team=team
        )
        addresses = self._of_teams.get(team, ()) if team else self._addresses
        # An address that serves several teams is settled for each by itself.
        places = {f"{team}:{place.name}" if team else place.name: place for place in channels(addresses, team)}
        done = list(settled)
        faults = []
        for name, place in places.items():
            if name in settled:
                continue
            try:
                place.send(note)
            except NotSent as fault:
                faults.append(f"Cannot send it by {place.kind}: {fault}.")
                if not fault.is_final:
                    continue
            done.append(name)
        return Delivery(done, " ".join(faults) or None, all(name in done for name in places))
