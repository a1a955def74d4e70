"""Drives the engine directly."""

import itertools
from datetime import UTC, datetime

from stallwatch.batch.scanning.scan import scan
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.session import Session
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.readers.log import LogReader, Problem

NOW = datetime(2026, 6, 1, tzinfo=UTC)
INTAKE = Intake(b"test key")
IDLE = 1800


def read(*chunks, source="log.jsonl", now=NOW):
    """A log's events and its problems."""
    reader = LogReader(source, INTAKE)
    items = [item for chunk in chunks for item in reader.feed(chunk, now)] + list(reader.finish(now))
    return [item for item in items if not isinstance(item, Problem)], [i for i in items if isinstance(i, Problem)]


def events_in(log, now=NOW):
    events, problems = read(log, now=now)
    assert problems == []
    return events


def records_of(events, now=NOW):
    return scan(events, IDLE, now.timestamp())


class Agent:
    """Tells a story to the real engine."""

    def __init__(self, name="story", parent=None, **watching):
        self.session = Session(name, EngineConfig(**watching))
        self.events = []
        self._envelope = {"v": 1, "session": name, "parent": parent}
        self.steps = []
        self.found = []
        self._alerts = {}
        self._ids = itertools.count()

    @property
    def alerts(self):
        return list(self._alerts.values())

    @property
    def episodes(self):
        return [(alert.step, alert.resolved_step) for alert in self.alerts]

    @property
    def patterns(self):
        return [(alert.step, alert.pattern) for alert in self.alerts]

    def defect(self, name):
        return self.session.summary().defects[name]

    def control(self, part):
        return self.session.summary().control[part]

    def findings(self, name):
        return [(f.step, tuple(f.related)) for f in self.found if f.defect == name and not f.exempt]

    def exempted(self, name):
        return [(f.step, f.exempt) for f in self.found if f.defect == name and f.exempt]

    def emit(self, type, **fields):
        self.apply(INTAKE.admit({**self._envelope, "id": str(next(self._ids)), "type": type, **fields}, NOW))
        return self

    def apply(self, event):
        self.events.append(event)
        update = self.session.apply(event)
        assert update.faults == []
        self.steps += update.steps
        self.found += update.findings
        self._alerts |= {alert.id: alert for alert in update.alerts}
        return update

    def use(self, tool, args, output="", status="ok", reply=None):
        return self.emit("call", tool=tool, args=args, reply=reply).emit("result", output=output, status=status)

    def run(self, command, output="", **options):
        return self.use("Bash", {"command": command}, output, **options)

    def fail(self, command, output="AssertionError", **options):
        return self.run(command, output, status="error", **options)

    def read(self, path, output=None):
        return self.use("Read", {"file_path": path}, output or f"text of {path}")

    def edit(self, path, old, new, **options):
        return self.use("Edit", {"file_path": path, "old_string": old, "new_string": new}, "edited", **options)

    def hears(self, text, role="user", **fields):
        return self.emit("message", role=role, text=text, **fields)

    def says(self, text):
        return self.hears(text, "agent")

    def uses_context(self, tokens):
        return self.emit("usage", context=tokens)

    def works(self, steps):
        """Steps that each bring something new, and have nothing to do with any other."""
        for _ in range(steps):
            self.edit(f"notes/n{next(self._ids)}.txt", "a", "b")
        return self
