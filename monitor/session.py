"""The engine. A session's state is a pure function of its events, in the order of their arrival."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from stallwatch.monitor import events, limits
from stallwatch.monitor.about import About
from stallwatch.monitor.activity import Activity
from stallwatch.monitor.alerts import Alerts
from stallwatch.monitor.calibration import FAILURE, TARGETS, Calibration, Features, shipped
from stallwatch.monitor.calibration.bands import band_of
from stallwatch.monitor.calibration.features import features_of
from stallwatch.monitor.calibration.prefix import Prefix
from stallwatch.monitor.pairing import Pair, Pairing
from stallwatch.monitor.patterns.live import Lookout
from stallwatch.monitor.record import CONTROL_PARTS, Alert, Band, Finding, SignalStatus, StepRisks, Summary
from stallwatch.monitor.scorecard.card import Fault, Scorecard
from stallwatch.monitor.scorecard.conversation import Conversation
from stallwatch.monitor.scorecard.detector import Observation
from stallwatch.monitor.scorecard.member import Measures, Member
from stallwatch.monitor.scorecard.scores import DIGITS, scored
from stallwatch.monitor.spend import Request, Spend, Spent, figures_in
from stallwatch.monitor.steering.ladder import Occasion, Steering
from stallwatch.monitor.steering.replies import BEFORE_A_CALL
from stallwatch.monitor.steps import Step, StepView, summary_of
from stallwatch.monitor.stuck.episodes import Episodes
from stallwatch.monitor.watching import Watching

PROMPT_KEPT = 600  # characters


@dataclass(slots=True)
class Update:
    """What one event brought about: the steps that it sealed, findings, and the alerts that it raised or changed."""

    steps: list[Step] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    """The same steps, with all their text."""
    risks: list[StepRisks] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    signals: list[SignalStatus] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    voids_requests: bool = False
    """A better origin has begun to tell the earlier ones anew."""
    verdict: events.Label | None = None
    """A label or outcome to learn from."""
    needs_rebuild: bool = False
    """A label of `wrong` was corrected, so the session must be built again from `with_final_labels` of its events."""


class Session:
    """One agent's session. It must be given each event once.

    >>> session, common = Session("s"), {"v": 1, "session": "s"}
    >>> for n in range(4):
    ...     _ = session.apply(events.Call(id=f"c{n}", type="call", tool="Bash", args={"command": "make"}, **common))
    ...     update = session.apply(events.Result(id=f"r{n}", type="result", output="no rule", exit_code=2, **common))
    >>> update.alerts[0].why
    'Ran `make` 4 times with the same failure (no rule); nothing was changed in between.'
    """

    def __init__(self, id: str, watching: Watching | None = None, calibration: Calibration | None = None) -> None:
        self.id = self.root = id
        self.watching = watching or Watching()
        self.calibration = calibration or shipped()
        self.activity = Activity()
        self.alerts = Alerts(id)
        self._lookout = Lookout(id, self.watching.patterns, self.alerts)
        self.episodes = Episodes(id, self.watching, self.calibration.healthy, self._stuck_risk)
        self.steering = Steering(id, self.watching.control, self.watching.policy)
        self._parent: str | None = None
        self.prompt: str | None = None
        """How the first one began."""
        self._about = About()
        self._spend = Spend()
        self._pairing = Pairing()
        self._view = StepView()
        self._conversation = Conversation(self.watching, self._about.tags)
        self._card = Scorecard(self._conversation)
        self._prefix = Prefix()
        self._forecast: float | None = None
        self._taught: tuple[str | None, int] = (None, 0)
        self._bands: dict[str, Band] = {}

    @property
    def steps(self) -> int:
        return self._pairing.joining.calls

    @property
    def spent(self) -> Spent:
        return self._spend.so_far

    @property
    def open_pairs(self) -> list[Pair]:
        """The last steps, which the detectors have yet to see."""
        return self._pairing.open

    @property
    def stuck_risk(self) -> float:
        """Now, where the summary has the highest so far."""
        return self._stuck_risk(self.episodes.evidence)

    def apply(self, event: events.Event) -> Update:
        update = Update()
        if isinstance(event, events.Message) and event.role == "user" and event.text.startswith(events.MARK):
            event = event.model_copy(update={"role": "harness"})  # our own nudge, which no person typed
        if self._parent is None and event.parent:
            self._parent, self.root = event.parent, event.family
        if not self.prompt and isinstance(event, events.Message) and event.role == "user":
            self.prompt = event.text[:PROMPT_KEPT]
        if heard := self.activity.follow(event):
            self.alerts.end_silence(self.steps)
        behind = self._pairing.joining.is_behind(event.origin)
        self.steering.happened = event.happened
        if (heard and not behind) or (isinstance(event, events.End) and self.activity.state == "ended"):
            self.steering.ledger.follow(event)
        believed = self._spend.origin
        update.requests = self._spend.follow(event)
        update.voids_requests = believed not in (None, self._spend.origin)
        is_news = True  # and not what another origin has told or gone past
        match event:
            case events.Call():
                self._observe(self._pairing.call(event, self._spend.before(event.reply)), update)
            case events.Result():
                self._observe(self._pairing.result(event), update)
            case events.Usage():
                is_news = event.origin == self._spend.origin and not event.total
            case events.Message(role="user") | events.Interruption() if heard and not behind:
                self._observe(self._pairing.seal(), update)
                said = event.text if isinstance(event, events.Message) else ""
                if is_news := not self.episodes.is_prodding(said):
                    self._view.forget()
                    self.steering.person_spoke(is_prompt=isinstance(event, events.Message))
                    self._stuck(self.episodes.person_spoke(said, self.steps, self._spend.so_far))
            case events.Message():
                self._stuck(self.episodes.hear(event, None if behind else self.steps, self._spend.so_far))
                is_news = event.role != "user"
            case events.Compaction(cleared=None) if not behind:
                self._stuck(self.episodes.compacted(event.origin, self.steps, self._spend.so_far))
            # Being idle seals nothing: a slow tool may still answer, and the steps must not depend on the clock.
            case events.End() if heard and not behind:
                self._observe(self._pairing.seal(), update)
            case events.Interruption() | events.Wait() | events.End():
                is_news = isinstance(event, events.Wait | events.End) and (event.origin == "monitor" or not behind)
            case events.Facts() | events.Outcome() | events.Gap():
                self._about.learn(event)
                if isinstance(event, events.Facts):
                    self.steering.learn(event)
                # One file must keep one name, so the folder is settled at the first call.
                if isinstance(event, events.Facts) and not self.steps:
                    self._pairing.cwd = self._pairing.cwd or event.cwd
            case events.Notice():
                self.alerts.notice(event.name, event.why, self.steps)
            case events.Signal() | events.Receipt():
                self._steer(event, update)
                is_news = False
            case events.Label():
                update.needs_rebuild = self.alerts.label(event)
                if event.label is False:
                    self._stuck(self.episodes.dismiss(event, self.steps, self._spend.so_far))
        turn = self._conversation.turn
        if is_news:
            self._card.hear(event, behind)
            self._prefix.hear(event)
        if self.activity.state == "ended":
            self._lookout.end()
        self._check_budget()
        update.verdict = self._verdict(event)
        update.findings, update.faults = self._card.take_news()
        for finding in update.findings:
            self.alerts.breach(finding, turn)
        update.alerts = self.alerts.take_changes()
        for alert in update.alerts:
            by_itself = bool(update.steps) and not isinstance(event, events.Message | events.Interruption)
            self.steering.follow_alert(alert, by_itself, self._about.tags)
        if self.activity.state == "ended":
            self.steering.ledger.close_all()
        update.signals = self.steering.ledger.take_changes()
        return update

    def signal_due(self, occasion: Occasion) -> events.Signal | None:
        """The next that the policy calls for. Apply it, and ask again."""
        return self.steering.due(occasion, self.root, self.steps, self._pairing.cwd, self.activity.state == "ended")

    def deadline(self, idle: float) -> float | None:
        """When a timer is next due, unless the agent speaks before."""
        return min((self.activity.last + wait for wait, _ in self._timers(idle)), default=None)

    def timeout(self, idle: float, now: float, number: int) -> events.Event | None:
        """The event of the timer that is due, if one is. `number` makes its id unique."""
        # The end comes first: an old log's session has just ended, and was never silent.
        due = next((event for wait, event in self._timers(idle) if self.activity.last + wait <= now), None)
        if due is None:
            return None
        envelope = {"v": 1, "id": f"stallwatch:timer:{number}", "session": self.id, "origin": "monitor"}
        return events.EVENT.validate_python({**envelope, "seen": datetime.fromtimestamp(now, UTC), **due})

    def summary(self) -> Summary:
        """From its own events. `scorecard.family` adds what only its relatives' can show."""
        unscored = Summary(
            obeys=list(self.steering.obeys),
            trial=self.steering.trial,
            session=self.id,
            parent=self._parent,
            state="paused" if self.steering.is_paused else self.activity.state,
            started=self.activity.started,
            updated=self.activity.updated,
            steps=self.steps,
            **figures_in(self._spend.totals),
            unpriced_models=self._spend.unpriced,
            open_alerts=sorted({alert.kind for alert in self.alerts.open}),
            alert_count=self.alerts.count,
            forecast=self._risk(FAILURE) if self._forecast is None and self.steps else self._forecast,
            **self._about.fields(self._spend.model),
        )
        return scored(unscored, self._measures(), self.calibration)

    def member(self) -> Member:
        return self._card.member(self.root, self._measures())

    def features(self, target: str, evidence: float | None = None, now: bool = False) -> Features:
        """What its risk is a function of, with the highest evidence so far or that of `now`. Empty if unobservable."""
        context = self._about.context(self._spend.model)
        if target == FAILURE:
            return self._prefix.features(self._spend.totals.get("output"), self.episodes.peak, context)
        if evidence is None:
            known = self._card.values([target]) | {"stuck": self.episodes.evidence} if now else self._peaks()
            evidence = known.get(target)
        return {} if evidence is None else features_of(target, evidence, self.steps, context)

    def unanswered_steps(self) -> list[Step]:
        """For display only: it seals them, so the session is of no further use."""
        return [self._view.step(pair) for pair in self._pairing.seal()]

    def _observe(self, pairs: list[Pair], update: Update) -> None:
        for pair in pairs:
            update.steps.append(step := self._view.step(pair))
            update.pairs.append(pair)
            self._lookout.observe(step)
            excuses = self.episodes.excuses
            excuse = excuses.excuse(step)
            self._stuck(self.episodes.observe(step, excuse, self._spend.so_far))
            self.steering.observe(step, self.episodes.went_on, pair.turned_away)
            stuck = self.episodes.open.id if self.episodes.open else None
            self._card.observe(
                seen := Observation(step, pair, excuse, excuses.free_runs, stuck, self._conversation.said)
            )
            self._prefix.observe(seen)
            self._forecast = self._risk(FAILURE)
            update.risks.append(StepRisks(step.number, self._forecast, self._stuck_risk(self.episodes.evidence)))
            self._follow_bands()

    def _follow_bands(self) -> None:
        steps, context, models = self.steps, self._about.context(self._spend.model), self.calibration.models
        for name, peak in self._peaks().items():
            risk = round(models[name].risk(features_of(name, peak, steps, context)), DIGITS)
            band = self._bands[name] = band_of(risk, self._bands.get(name, "none"))
            if band != "none":
                self.steering.follow_band(name, band, self._about.tags)

    def _steer(self, event: events.Signal | events.Receipt, update: Update) -> None:
        if isinstance(event, events.Signal):
            if event.action == "resume" and self.steering.is_paused:
                self.activity.excuse(event)
            self.steering.record(event, self.steps, self._spend.so_far)
            return
        self.steering.ledger.acknowledge(event)
        if event.state == "blocked":
            self._observe(self._pairing.turn_away(event.call_id), update)
        if event.state == "holding" or self.steering.ledger.open("stop"):
            self.activity.excuse(event)

    def _peaks(self) -> dict[str, float]:
        return self._card.peaks | {"stuck": self.episodes.peak} if self.steps else self._card.peaks

    def _measures(self) -> Measures:
        return Measures(evidence=self._peaks(), control=self._card.values(CONTROL_PARTS), bands=self._bands)

    def _risk(self, target: str, evidence: float | None = None) -> float:
        return round(self.calibration.models[target].risk(self.features(target, evidence)), DIGITS)

    def _stuck_risk(self, evidence: float) -> float:
        return self._risk("stuck", evidence)

    def _verdict(self, event: events.Event) -> events.Label | None:
        if isinstance(event, events.Label):
            return event if event.target in TARGETS and event.target != FAILURE else None
        # An outcome that came before the last steps is learnt anew at the end.
        is_due = isinstance(event, events.Outcome | events.End) and self._about.outcome is not None
        if not is_due or self._taught == (self._about.outcome, self.steps):
            return None
        self._taught, failed = (self._about.outcome, self.steps), self._about.outcome == "fail"
        return events.Label(v=1, id=event.id, session=event.session, type="label", target=FAILURE, label=failed)

    def _stuck(self, alert: Alert | None) -> None:
        # One that was raised before an exempting tag came must still resolve.
        if alert and (alert.id in self.alerts or not self.watching.exempts_session(self._about.tags)):
            self.alerts.put(alert)

    def _check_budget(self) -> None:
        if self._parent is None and self.watching.budget.limits_sessions:  # a sub-agent's spend is the family's
            limits.check_session(self.watching.budget, self.alerts, self.steps, self.activity.worked / 60, self._spend)

    def _timers(self, idle: float) -> Iterator[tuple[float, dict[str, Any]]]:
        """Each timer that is set: the seconds of quiet after which it fires, and its event."""
        if self.activity.state == "ended":
            return
        if not self.steering.is_paused:
            yield idle, {"type": "end", "reason": "idle"}
        for signal in self.steering.ledger.open(*BEFORE_A_CALL):
            wait = signal.expires.timestamp() - self.activity.last
            yield wait, {"type": "receipt", "signal": signal.id, "state": "expired"}
        if not self.activity.is_due:
            return
        minutes, pending = self.watching.budget.minutes, self._pairing.unanswered()
        if minutes and self._parent is None and "minutes" not in self.alerts.overrun:
            why = f"The session has worked for longer than its budget of {minutes:g} minutes."
            yield minutes * 60 - self.activity.worked, {"type": "notice", "name": "minutes", "why": why}
        excused = self.watching.exempts_session(self._about.tags) or any(map(self._may_take_long, pending))
        if self.watching.silence and not (self.alerts.silent or excused):
            running = summary_of(pending[0].call.tool, pending[0].action) if pending else None
            wait = self.watching.silence + max((pair.action.pause for pair in pending), default=0)
            yield wait, {"type": "notice", "name": "silent", "why": limits.silence(wait, running)}

    def _may_take_long(self, pair: Pair) -> bool:
        """A sub-agent speaks for itself. A tool that takes no time is waiting for a person's answer or permission."""
        waits = pair.action.operation in ("spawn", "ask", "edit", "read", "plan") and not pair.action.in_shell
        return waits or self.watching.exempts_call(pair.call.tool, pair.action.subject)


def steps_of(history: Iterable[events.Event]) -> Iterator[Step]:
    """Every step of one session, also the last ones, which have no result yet."""
    session = Session("")
    for event in history:
        yield from session.apply(event).steps
    yield from session.unanswered_steps()
