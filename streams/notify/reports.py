"""Sends a stored report to the `notify` addresses. The job that wrote it keeps track of the attempts."""

from collections.abc import Collection, Sequence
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

    def __init__(self, addresses: Sequence[str], console_url: str) -> None:
        self._addresses = list(dict.fromkeys(addresses))
        self._console_url = console_url

    def send(self, report: Report, settled: Collection[str]) -> Delivery:
        # The channels are slow to import, and most jobs send nothing.
        from stallwatch.streams.notify.channels import Notification, NotSent, channel

        text = report.summary["message"]
        link = f"{self._console_url}/reports/{report.id}"
        note = Notification(
            report.id, report.kind, report.title, text, session="", harness=None, project=None, link=link
        )
        channels = [channel(address, number) for number, address in enumerate(self._addresses, 1)]
        done = list(settled)
        faults = []
        for place in channels:
            if place.name in settled:
                continue
            try:
                place.send(note)
            except NotSent as fault:
                faults.append(f"Cannot send it by {place.kind}: {fault}.")
                if not fault.is_final:
                    continue
            done.append(place.name)
        return Delivery(done, " ".join(faults) or None, all(place.name in done for place in channels))
