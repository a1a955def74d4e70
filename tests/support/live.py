"""An agent that reports to a `Monitor` as things happen, and takes its signals as a gateway would hand them out."""

import asyncio
import itertools
from datetime import timedelta

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import HALTS, Envelope
from stallwatch.monitor.history import with_hindsight
from stallwatch.monitor.session import Session
from stallwatch.streams.control import Command, Control
from tests.support.engine import INTAKE

OBEYS = ["nudge", "deny", "pause", "resume", "stop"]


class Live:
    """Set `monitor` to carry on with another process. Its clock is `slow_by` seconds behind the monitor's."""

    def __init__(self, monitor, session="live", parent=None, slow_by=0, origin="sdk"):
        self.monitor = monitor
        self.session = session
        self.slow_by = slow_by
        self.heard = []
        self._envelope = {"v": 1, "session": session, "parent": parent, "origin": origin}
        self._ids = itertools.count()
        self.emit("session", obeys=OBEYS, harness="claude-code" if origin == "hook" else None)

    @property
    def record(self):
        return self.monitor.journal.record(self.session)

    @property
    def trail(self):
        return [(signal.action, signal.state) for signal in self.record.signals]

    @property
    def is_halted(self):
        return any(signal.action in HALTS for signal in self._waiting())

    def draft(self, type, **fields):
        time = (self.monitor.now - timedelta(seconds=self.slow_by)).isoformat()
        draft = {**self._envelope, "id": f"e{next(self._ids)}", "time": time, "type": type, **fields}
        return INTAKE.admit(draft, self.monitor.now)

    def emit(self, type, **fields):
        assert self.monitor.ingest([self.draft(type, **fields)]) == []
        return self

    def calls(self, command, tool="Bash"):
        return self.emit("call", tool=tool, args={"command": command})

    def step(self, command, output, usd=0, **result):
        """One call with its result, three seconds after the last. Says whether it was let through."""
        self.monitor.pass_time(3)
        waiting = self._waiting()
        self.monitor.journal.signals.claim(waiting, self.monitor.now.timestamp())
        for signal in waiting:
            self.heard.append(signal.action)
            receipt = {"session": signal.session, "parent": None, "origin": "monitor", "signal": signal.id}
            self.emit("receipt", **receipt, id=f"{signal.id}.delivered", state="delivered")
        if any(signal.action in HALTS for signal in waiting):
            return False
        events = [self.draft("usage", reply=f"{self.session}{next(self._ids)}", input=10, cost_usd=usd)] if usd else []
        events += [
            self.draft("call", tool="Bash", args={"command": command}),
            self.draft("result", output=output, **result),
        ]
        assert self.monitor.ingest(events) == []
        return True

    def loops(self, laps):
        """Gives the number of calls that ran."""
        return sum(self.step("pytest -q", "ImportError: no module named yamlx", exit_code=1) for _ in range(laps))

    def works(self, steps, usd=0):
        """Gives the number of calls that ran."""
        names = (f"notes/n{next(self._ids)}.txt" for _ in range(steps))
        return sum(self.step(f"echo done > {name}", "", usd, exit_code=0) for name in names)

    def is_told(self, action):
        """By a person. The signal bears the real time, so the monitor's clock must not be behind that by much."""
        monitor = self.monitor
        control = Control(INTAKE, lambda batch: asyncio.to_thread(monitor.ingest, batch), monitor.journal, lag=0)
        return asyncio.run(control.send(self.session, Command(action=action, text="From a person.")))

    def restarted(self, open_monitor, after=0, **settings):
        self.monitor = open_monitor(now=self.monitor.now + timedelta(seconds=after), **settings)
        self.monitor.pass_time(0)
        return self

    def _waiting(self):
        asker = Envelope(**self._envelope, id="asker")
        return self.monitor.journal.signals.waiting(asker, self.monitor.now.timestamp())


def rebuilt(monitor, session):
    """The summary and the alerts that the session's stored events give, from the settings that it began with."""
    with monitor.journal.writing() as writer:
        config, _ = writer.beginning(session)
    again = Session(session, EngineConfig.model_validate_json(config))
    for event in with_hindsight(monitor.journal.events(session)):
        again.apply(event)
    return again.summary(), sorted(again.alerts.latest, key=lambda alert: alert.id)


def stored(monitor, session):
    alerts = monitor.journal.record(session).alerts
    return monitor.journal.summary(session), sorted(alerts, key=lambda alert: alert.id)
