"""What became of each signal, as the session's events show it."""

from datetime import UTC, datetime

from stallwatch.monitor import events
from stallwatch.monitor.events import HALTS, MARK, SignalAction
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import SignalState, SignalStatus

KEPT = 256


def status_of(signal: events.Signal, state: SignalState, step: int, note: str | None = None) -> SignalStatus:
    told = signal.model_dump(include={"id", "action", "by", "rule", "why", "text", "alert"})
    times = {"issued": datetime.fromtimestamp(signal.happened, UTC), "expires": events.in_utc(signal.expires)}
    return SignalStatus.model_validate(
        told | times | {"step": step, "state": state, "open": state == "pending", "note": note}
    )


class Ledger:
    """A signal is open while it may still be delivered. A pause or stop stays so: it answers every call."""

    def __init__(self) -> None:
        self._signals: Recent[str, SignalStatus] = Recent(KEPT)
        self._open: dict[str, SignalStatus] = {}
        self._changed: dict[str, SignalStatus] = {}
        # Calls that were turned away, each with its signal: a real result shows that they ran.
        self._barred: Recent[str | None, str] = Recent(16)
        # The same for calls that were made under a halt. They run if the monitor does not answer in time.
        self._defiant: Recent[str, str] = Recent(16)

    def open(self, *actions: SignalAction) -> list[SignalStatus]:
        return [signal for signal in self._open.values() if not actions or signal.action in actions]

    def get(self, id: str) -> SignalStatus | None:
        return self._open.get(id) or self._signals.get(id)

    def take_changes(self) -> list[SignalStatus]:
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def issue(self, signal: events.Signal, step: int, can_obey: bool, note: str | None) -> None:
        state: SignalState = signal.withheld or ("pending" if can_obey else "unsupported")
        if state == "pending" and signal.action in (*HALTS, "resume"):
            for earlier in self.open("pause", "resume") + self.open("stop") * (signal.action != "pause"):
                self.close(earlier, "withdrawn")
        self._put(status_of(signal, state, step, note))

    def acknowledge(self, receipt: events.Receipt) -> None:
        if (signal := self.get(receipt.signal)) is None:
            return
        if receipt.state == "delivered" and signal.delivered is None:
            time = datetime.fromtimestamp(receipt.happened, UTC)
            self._change(signal, state="delivered", delivered=time, open=signal.open and signal.action in HALTS)
        elif receipt.state in ("expired", "failed") and signal.open:
            self.close(signal, receipt.state)
        elif receipt.state == "holding":
            self.settle(signal.id, "obeyed")
        elif receipt.state == "blocked":
            self._barred.swap(receipt.call_id, signal.id)

    def follow(self, event: events.Event) -> None:
        """`event` is the agent's latest."""
        if isinstance(event, events.Result) and event.origin in ("hook", "sdk"):
            ran = event.status not in ("blocked", "declined", "cancelled") and MARK not in (event.output or "")
            if barred := self._barred.pop(event.call_id, None):
                self._judge(barred, ran)
            if (halt := self._defiant.pop(event.call_id or "", "")) in self._open and ran:
                self.settle(halt, "ignored")
        elif isinstance(event, events.Call | events.Wait | events.End) and self._barred:
            for id in self._barred.values():
                self._judge(id, ran=False)  # most harnesses report no result for it
            self._barred.pop(None, None)  # with no id, the next result could be any call's
        for signal in self.open(*HALTS):
            if isinstance(event, events.Wait | events.End):
                self.settle(signal.id, "obeyed")
            elif isinstance(event, events.Call) and event.call_id and signal.delivered:
                self._defiant.swap(event.call_id, signal.id)

    def close_all(self) -> None:
        """The session has ended. Its notifications still go out."""
        for signal in self.open():
            if signal.action != "notify":
                self.close(signal, "expired")

    def settle(self, id: str, state: SignalState) -> None:
        """Only what was delivered can be obeyed or ignored, and to have been ignored is final."""
        if (signal := self.get(id)) and signal.state in ("delivered", "obeyed"):
            self._change(signal, state=state)

    def close(self, signal: SignalStatus, if_undelivered: SignalState) -> None:
        self._change(signal, open=False, state=if_undelivered if signal.state == "pending" else signal.state)

    def _judge(self, id: str, ran: bool) -> None:
        """A stop is not obeyed before the turn ends."""
        if (signal := self.get(id)) and (ran or signal.action != "stop"):
            self.settle(id, "ignored" if ran else "obeyed")

    def _change(self, signal: SignalStatus, **changes: object) -> None:
        if (changed := signal.model_copy(update=changes)) != signal:
            self._put(changed)

    def _put(self, signal: SignalStatus) -> None:
        self._signals.swap(signal.id, signal)
        self._changed[signal.id] = signal
        if signal.open:
            self._open[signal.id] = signal
        else:
            self._open.pop(signal.id, None)
