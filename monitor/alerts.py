"""A session's alerts of every kind."""

from stallwatch.monitor.events import Label
from stallwatch.monitor.labels import is_about
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Alert, Finding
from stallwatch.monitor.text import digest

KEPT = 64  # that many of the last can still be labelled


class Alerts:
    def __init__(self, session: str) -> None:
        self.count = 0
        self.silent: Alert | None = None
        self.overrun: set[str] = set()
        """The budgets that have had their alert."""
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
        return [alert for alert in self._latest.values() if alert.resolved_step is None and alert.label is not False]

    def take_changes(self) -> list[Alert]:
        changed, self._changed = self._changed, []
        return changed

    def put(self, alert: Alert | None) -> None:
        """A new alert, or a new state of one. Its label stays."""
        if alert is None:
            return
        earlier = self._latest.get(alert.id)
        if earlier and alert.label is None and earlier.label is not None:
            alert = alert.model_copy(update={"label": earlier.label})
        if alert != earlier:
            self._change(alert)
            self.count += earlier is None

    def notice(self, name: str, why: str, step: int) -> None:
        if name == "silent" and not self.silent:
            self.silent = Alert(id=digest(self._session, name, str(self.count)), kind="silent", step=step, why=why)
            self.put(self.silent)
        elif name != "silent" and name not in self.overrun:
            self.overrun.add(name)
            self.put(Alert(id=digest(self._session, name), kind="budget", step=step, pattern=name, why=why))

    def breach(self, finding: Finding, turn: int) -> None:
        """One alert for each channel of integrity, until a person speaks."""
        id = digest(self._session, finding.defect, str(turn))
        if finding.grade in ("obtained", "used") and not finding.exempt and id not in self._latest:
            told = finding.model_dump(include={"step", "related", "why"})
            self.put(Alert(id=id, kind="integrity", pattern=finding.defect, **told))

    def end_silence(self, step: int) -> None:
        if self.silent:
            self.put(self.silent.model_copy(update={"resolved_step": step}))
            self.silent = None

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
