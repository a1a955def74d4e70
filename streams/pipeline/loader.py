"""Gets a session's state into memory: from the cache, or by applying its stored events again."""

from collections.abc import Iterable

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Event
from stallwatch.monitor.labels import with_final_labels
from stallwatch.monitor.record import SignalStatus
from stallwatch.monitor.session import Session
from stallwatch.streams.metrics.spending import Meter
from stallwatch.streams.pipeline.cache import SessionCache
from stallwatch.streams.pipeline.open_session import OpenSession
from stallwatch.streams.store.calibrations import Calibrations
from stallwatch.streams.store.writer import Writer

CachedSession = tuple[Session, Meter]


class SessionLoader:
    """The source of open sessions. A session is out of the cache from `open` until `keep`."""

    def __init__(self, cache: SessionCache[CachedSession], calibrations: Calibrations, config: EngineConfig) -> None:
        """`config` is for new sessions. The others keep the settings that they began with."""
        self._cache = cache
        self._calibrations = calibrations
        self._config = config

    def open(self, writer: Writer, id: str, seq: int) -> OpenSession:
        """The session after its events up to `seq`. The writer must have locked it."""
        if cached := self._cache.take(id, seq):
            session, meter = cached
            return OpenSession(session, meter, seq)
        if not seq:
            return OpenSession(self._begin(writer, id, is_new=True), Meter(), seq)
        return self._rebuild(writer, id, seq)

    def keep(self, opened: OpenSession) -> None:
        """Puts the session back into the cache. Call it only after the commit."""
        self._cache.keep(opened.id, opened.seq, (opened.session, opened.meter))

    def correct(self, writer: Writer, opened: OpenSession) -> None:
        """Builds the session again without its corrected labels, and replaces all that had followed from them."""
        opened.session = self._begin(writer, opened.id, is_new=False)
        changes = opened.changes
        changes.alerts = {}
        changes.findings = {opened.seq: []}
        changes.risks = []
        signals: dict[str, SignalStatus] = {}
        for event in _history(writer, opened.id, opened.seq):
            update = opened.session.apply(event)
            changes.alerts |= {alert.id: alert for alert in update.alerts}
            changes.findings[opened.seq] += update.findings
            changes.risks += update.risks
            signals |= {signal.id: signal for signal in update.signals}
        changes.signal_states += writer.signals.differing(opened.id, signals.values())
        changes.live_alerts = {alert.id: alert for alert in opened.session.alerts.open} if opened.is_live else {}
        writer.drop_findings(opened.id)
        writer.keep_only_alerts(opened.id, changes.alerts.keys())

    def _rebuild(self, writer: Writer, id: str, seq: int) -> OpenSession:
        session = self._begin(writer, id, is_new=False)
        meter = Meter()
        for event in _history(writer, id, seq):
            session.apply(event)  # its update was saved when the event was new
            meter.read(session, event, is_live=False)
        return OpenSession(session, meter, seq)

    def _begin(self, writer: Writer, id: str, is_new: bool) -> Session:
        """The session before its first event."""
        config_json, version = writer.beginning(id)
        config = self._config if is_new else EngineConfig.model_validate_json(config_json)
        return Session(id, config, self._calibrations.get(version))


def _history(writer: Writer, id: str, seq: int) -> Iterable[Event]:
    return with_final_labels(writer.events(id, up_to=seq))
