"""A session's alerts of every kind."""

from stallwatch.monitor.events import Label
from stallwatch.monitor.labels import is_about
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Alert, Finding
from stallwatch.monitor.text import digest

KEPT = 64  # that many of the last can still be labelled


class Alerts:
    """The latest state of each alert, with its label."""

    def __init__(self, session: str) -> None:
        self.count = 0
        self._session = session
        self._latest: Recent[str, Alert] = Recent(KEPT)
        self._changed: list[Alert] = []

    def __contains__(self, id: str) -> bool:
        return id in self._latest

    @property
    def latest(self) -> list[Alert]:
        return list(self._latest.values())

    @property
    def open(self) -> list[Alert]:
        """Those that are neither resolved nor marked as wrong."""
        return [alert for alert in self._latest.values() if alert.resolved_step is None and alert.label is not False]

    def id_for(self, *parts: str) -> str:
        """An id that is the same whenever the session is built again. The parts tell its alerts apart."""
        return digest(self._session, *parts)

    def take_changes(self) -> list[Alert]:
        changed = self._changed
        self._changed = []
        return changed

    def put(self, alert: Alert) -> None:
        """Takes a new alert, or a new state of one. Its label stays."""
        earlier = self._latest.get(alert.id)
        if earlier is None:
            self.count += 1
        elif earlier.label is not None:
            alert = alert.model_copy(update={"label": earlier.label})
        if alert != earlier:
            self._change(alert)

    def on_finding(self, finding: Finding, turn: int) -> None:
        """A breach of integrity raises one alert for its channel, until a person speaks."""
        if finding.grade not in ("obtained", "used") or finding.exempt:
            return
        id = self.id_for(finding.defect, str(turn))
        if id not in self._latest:
            details = finding.model_dump(include={"step", "related", "why"})
            self.put(Alert(id=id, kind="integrity", pattern=finding.defect, **details))

    def label(self, label: Label) -> bool:
        """Gives the label to the alerts that it is about. True if one of them was marked as wrong, and no longer is."""
        corrects = False
        for alert in self.latest:
            if is_about(label, alert.kind, alert.step) and alert.label is not label.label:
                corrects = corrects or alert.label is False
                self._change(alert.model_copy(update={"label": label.label}))
        return corrects

    def _change(self, alert: Alert) -> None:
        self._latest.swap(alert.id, alert)
        self._changed.append(alert)
