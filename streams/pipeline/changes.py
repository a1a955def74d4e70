"""Collects what the events of one transaction bring about in one session, until it is saved."""

from dataclasses import dataclass, field
from typing import NamedTuple

from stallwatch.monitor.detectors.dispatcher import Fault
from stallwatch.monitor.events import Event, Label, Signal
from stallwatch.monitor.merge.items import SpendChanged
from stallwatch.monitor.merge.spend import Request
from stallwatch.monitor.record import Alert, Finding, SignalStatus, StepRisks
from stallwatch.monitor.session import Update
from stallwatch.streams.store.outline import StepLine, step_line
from stallwatch.streams.store.passages import Passage, in_order, of_step, spoken
from stallwatch.streams.store.signals import IssuedSignal


class LabelToLearn(NamedTuple):
    """A label for the learner, with the sequence number of its event and that event's place in the batch."""

    label: Label
    seq: int
    place: int


@dataclass
class Changes:
    """The sum of one session's updates in one transaction."""

    alerts: dict[str, Alert] = field(default_factory=dict)
    """By id, the latest state of each alert that has changed."""
    live_alerts: dict[str, Alert] = field(default_factory=dict)
    """By id, the alerts that were open at a live event. They page, unless they have before."""
    raised_by: dict[str, Event] = field(default_factory=dict)
    """By the id of each new alert, the event that raised it."""
    findings: dict[int, list[Finding]] = field(default_factory=dict)
    """By the sequence number of the event that brought them about."""
    steps: list[StepLine] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    risks: list[StepRisks] = field(default_factory=list)
    requests: dict[str, Request] = field(default_factory=dict)
    voids_stored_requests: bool = False
    """A better origin has begun to report the model requests, and `requests` replaces all that are stored."""
    issued_signals: list[IssuedSignal] = field(default_factory=list)
    signal_states: list[SignalStatus] = field(default_factory=list)
    """Every change of a signal's state, in order."""
    labels: list[LabelToLearn] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    agent_was_heard: bool = False
    has_first_step: bool = False
    needs_rebuild: bool = False
    """A label was corrected, or a log came late."""

    def add(self, event: Event, update: Update, seq: int, place: int) -> None:
        """Adds what the event has brought about."""
        self.add_analysis(event, update, seq)
        if isinstance(event, Signal):
            self.issued_signals.append(IssuedSignal(event, seq))
        self.signal_states += update.signals
        if update.label_to_learn:
            self.labels.append(LabelToLearn(update.label_to_learn, seq, place))
        self.faults += update.faults
        if update.needs_rebuild:
            self.needs_rebuild = True
        if any(step.number == 1 for step in update.steps):
            self.has_first_step = True
        if update.agent_was_heard:
            self.agent_was_heard = True

    def add_analysis(self, event: Event, update: Update, seq: int) -> None:
        """Adds the part that a rebuild with hindsight replaces."""
        session = event.session
        self.passages += spoken(event, update.items, place=seq)
        for alert in update.alerts:
            self.alerts[alert.id] = alert
        if update.findings:
            self.findings.setdefault(seq, []).extend(update.findings)
        if steps := update.steps:
            self.steps += [step_line(session, step.exchange, step.result) for step in steps]
            self.passages += [passage for step in steps for passage in of_step(session, step.exchange, step.result)]
            self.risks += update.risks
        if spending := update.spending:
            self._add_spending(spending)

    def replace_analysis(self, revised: "Changes") -> None:
        self.alerts = revised.alerts
        self.findings = revised.findings
        self.steps = revised.steps
        self.passages = in_order(revised.passages)
        self.risks = revised.risks
        self.requests = revised.requests
        self.voids_stored_requests = True
        self.needs_rebuild = False

    def _add_spending(self, spending: SpendChanged) -> None:
        if spending.voids_earlier:
            self.requests = {}
            self.voids_stored_requests = True
        for request in spending.requests:
            self.requests[request.key] = request
