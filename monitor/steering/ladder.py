"""Climbs the policy's ladders. It only proposes signals: one counts once it has come back as an event."""

import hmac
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from stallwatch.monitor import events
from stallwatch.monitor.events import HALTS, SignalAction
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Alert, Band, SignalStatus, Trial
from stallwatch.monitor.spend import Spent
from stallwatch.monitor.steering import texts
from stallwatch.monitor.steering.ledger import Ledger
from stallwatch.monitor.steering.policy import PERMITTED, Mode, Policy, Rule, Rung
from stallwatch.monitor.steering.replies import BEFORE_A_CALL, DIALECTS
from stallwatch.monitor.steps import Gain, Step
from stallwatch.monitor.text import counted, digest

LONG_LIFE = 86_400  # seconds for which a pause or stop holds, and a notification is tried
REMEMBERED_STEPS = 48
CLIMBS = 64
SLIPS = 2  # repeats that may run before a denial arrives; some calls have no hook before them, so it never does
UNREACHABLE = "The session has no hooks, and no SDK that asks for signals."


@dataclass(frozen=True)
class Occasion:
    """What the engine cannot know by itself."""

    now: float
    key: bytes = b""
    """Draws the holdout."""
    notifies: bool = False
    """Whether there is somewhere to send notifications."""
    live_since: float = 0
    """A condition that last showed before this calls for nothing."""
    rehearsal: bool = False
    """Signals are only recorded, and as if any session could take them."""


@dataclass
class _Climb:
    kind: str
    name: str | None
    why: str
    rule: Rule
    loop: set[int]
    """The numbers of the steps that were part of it."""
    showed: float
    """When it last did."""
    rung: int = 0
    waited: int = 0
    batch: int = -1
    signals: list[str] = field(default_factory=list)


def is_held_out(key: bytes, root: str, share: float) -> bool:
    return int.from_bytes(hmac.digest(key, root.encode(errors="replace"), "sha256")[:8]) < share * 2**64


def lifetime(action: SignalAction, policy: Policy) -> float:
    return policy.expiry if action in ("nudge", "deny") else LONG_LIFE


class Steering:
    def __init__(self, session: str, mode: Mode, policy: Policy) -> None:
        self.ledger = Ledger()
        self.obeys: tuple[SignalAction, ...] = ()
        self.trial: Trial | None = None
        self.happened = 0.0
        """The time of the event in hand."""
        self._session = session
        self._issued = 0
        self._mode = mode
        self._policy = policy
        self._notes: Mapping[str, str] = {}
        self._climbs: Recent[str, _Climb] = Recent(CLIMBS)
        self._recent: deque[Step] = deque(maxlen=REMEMBERED_STEPS)
        self._spoken = 0
        self._last_nudge = ("", 0)
        self._denial: events.Signal | None = None
        self._slips = 0
        self._trial_alert: str | None = None

    @property
    def is_paused(self) -> bool:
        return bool(self.ledger.open("pause"))

    def learn(self, facts: events.Facts) -> None:
        if facts.origin == "hook" and (dialect := DIALECTS.get(facts.harness or "")):
            self.obeys, self._notes = BEFORE_A_CALL, dialect.notes
        elif facts.origin == "sdk" and facts.obeys is not None:
            self.obeys = tuple(action for action in BEFORE_A_CALL if action in facts.obeys)

    def record(self, signal: events.Signal, step: int, spent: Spent) -> None:
        can_obey = signal.action == "notify" or signal.action in self.obeys
        note = self._notes.get(signal.action) if can_obey or signal.withheld else UNREACHABLE
        self.ledger.issue(signal, step, can_obey, note)
        if signal.rung is not None:
            self._issued += 1  # also where a corrected label has removed its alert, or its id would be used again
        if signal.rung is None or not (climb := self._climbs.get(signal.alert or "")):
            return
        for earlier in self._signals_of(climb) if climb.kind == "stuck" and climb.waited else ():
            if earlier.action == "nudge":
                self.ledger.settle(earlier.id, "ignored")  # the loop went on up to a further rung
        climb.rung, climb.waited = signal.rung + 1, 0
        climb.signals.append(signal.id)
        self._spoken += signal.action in ("nudge", "deny")
        if signal.action == "nudge":
            self._last_nudge = (signal.alert or "", step)
        elif signal.action == "deny":
            self._denial, self._slips = signal, 0
        acts = can_obey and signal.action != "notify" and signal.withheld in (None, "held_out")
        if acts and self._policy.holdout and not self.trial:
            self._trial_alert = signal.alert
            self.trial = Trial(
                held_out=bool(signal.withheld),
                mode=self._mode,
                share=self._policy.holdout,
                began=datetime.fromtimestamp(signal.happened, UTC),
                step=step,
                tokens=spent[0],
                usd=spent[1],
                recovered=False if climb.kind == "stuck" else None,
            )

    def observe(self, step: Step, is_sign: bool, turned_away: bool) -> None:
        """`is_sign`: of being stuck."""
        self._recent.append(step)
        if not self._climbs or self.ledger.open(*HALTS):
            return
        loops = is_sign or turned_away
        denials = self.ledger.open("deny")
        # The agent has had no chance to heed what is still on its way.
        slipped = bool(denials and self._denial and step.call in (self._denial.calls or ()) and self._slips < SLIPS)
        self._slips += slipped
        unheard = {signal.alert for signal in self.ledger.open("nudge") + (denials if slipped else [])}
        for id, climb in self._climbs.items():
            if climb.kind == "stuck" and loops:
                climb.loop = {n for n in (*climb.loop, step.number) if step.number - n < REMEMBERED_STEPS}
            if loops if climb.kind == "stuck" else climb.kind == "budget" or climb.rung:
                climb.showed = self.happened
            # No call of a batch is a reaction to another.
            if (loops or climb.kind != "stuck") and step.batch != climb.batch and id not in unheard:
                climb.waited, climb.batch = climb.waited + 1, step.batch
        # After a first real change, the call is the check of something new.
        if denials and step.gain >= Gain.CHANGE and not any(earlier.effects for earlier in list(self._recent)[-6:-1]):
            for denial in denials:
                self.ledger.close(denial, "withdrawn")

    def person_spoke(self, is_prompt: bool) -> None:
        """A new prompt lifts a stop. An interruption does not: some harnesses report our stop as one."""
        for signal in self.ledger.open("stop") if is_prompt else ():
            self.ledger.close(signal, "withdrawn")

    def follow_alert(self, alert: Alert, by_itself: bool, tags: Mapping[str, str]) -> None:
        """`by_itself`: if it is over, the agent's own step ended it."""
        if alert.resolved_step is None and alert.label is not False:
            is_new = alert.id not in self._climbs and alert.label is None
            if is_new and (rule := self._policy.rule_for(alert.kind, alert.pattern, tags)):
                batch = self._recent[-1].batch if self._recent else -1
                loop = {*alert.related, alert.step}
                climb = _Climb(alert.kind, alert.pattern, alert.why, rule, loop, self.happened, batch=batch)
                self._climbs.swap(alert.id, climb)
        elif alert.id in self._climbs:
            climb = self._climbs.pop(alert.id)
            for signal in self._signals_of(climb):
                # Not so after a silence, whose end is the first chance to deliver anything.
                is_moot = alert.label is False or (climb.kind == "stuck" and _lapses(signal))
                if is_moot and signal.action != "notify":
                    self.ledger.close(signal, "withdrawn")
                if signal.action == "nudge" and by_itself and climb.kind == "stuck":
                    self.ledger.settle(signal.id, "obeyed")
            if self.trial and alert.id == self._trial_alert and climb.kind == "stuck":
                self.trial = self.trial.model_copy(update={"recovered": by_itself})

    def follow_band(self, defect: str, band: Band, tags: Mapping[str, str]) -> None:
        rule = self._policy.rule_for("defect", defect, tags)
        if rule and band in (rule.band, "error") and defect not in self._climbs:
            why = f"The risk of {defect} is in the {band} band."
            self._climbs.swap(defect, _Climb("defect", defect, why, rule, set(), self.happened))

    def due(self, occasion: Occasion, root: str, step: int, cwd: str | None, ended: bool) -> events.Signal | None:
        """The next signal that the policy calls for."""
        for id, climb in self._climbs.items():
            for number, rung in self._reached(climb) if climb.showed >= occasion.live_since else ():
                if rung.action == "notify" and not occasion.notifies:
                    continue
                if rung.action != "notify" and (ended or self._must_wait(id, rung, step, occasion)):
                    break
                fields = self._fields(climb, rung, cwd)
                if rung.action == "deny" and not fields["calls"]:
                    continue  # no one call is repeated
                return events.Signal(
                    v=1,
                    id=f"stallwatch:{digest(self._session, str(self._issued))}",
                    session=self._session,
                    root=root,
                    origin="monitor",
                    seen=datetime.fromtimestamp(occasion.now, UTC),
                    type="signal",
                    action=rung.action,
                    expires=datetime.fromtimestamp(occasion.now + lifetime(rung.action, self._policy), UTC),
                    rule=climb.rule.name,
                    rung=number,
                    alert=id,
                    withheld=self._withheld(rung.action, occasion, root),
                    **fields,
                )
        return None

    def _reached(self, climb: _Climb) -> Iterator[tuple[int, Rung]]:
        """The next rung if its steps have passed, and those that would follow if it were left out."""
        needed = 0
        for number, rung in enumerate(climb.rule.ladder[climb.rung :], climb.rung):
            if (needed := needed + rung.after) > climb.waited:
                return
            yield number, rung

    def _must_wait(self, id: str, rung: Rung, step: int, occasion: Occasion) -> bool:
        if self._mode == "observe" and not (self.obeys or occasion.rehearsal):
            return True  # there is nothing that it would have done
        nudged_for, at = self._last_nudge
        return rung.action == "nudge" and nudged_for not in ("", id) and step - at < self._policy.cooldown

    def _withheld(self, action: SignalAction, occasion: Occasion, root: str) -> events.Withheld | None:
        if action in ("nudge", "deny") and self._spoken >= self._policy.cap:
            return "capped"
        if occasion.rehearsal or action not in PERMITTED[self._mode]:
            return "observed"
        if action in self.obeys and is_held_out(occasion.key, root, self._policy.holdout):
            return "held_out"
        return None

    def _fields(self, climb: _Climb, rung: Rung, cwd: str | None) -> dict[str, Any]:
        loop = [step for step in self._recent if step.number in climb.loop and step.result.digest]
        since = [step for step in self._recent if loop and step.number >= loop[0].number]
        went_on = f" It went on for {counted(climb.waited, 'more step')}." if rung.after else ""
        fields: dict[str, Any] = {"why": climb.why + went_on, "text": rung.text}
        if rung.action == "nudge":
            fields["text"] = rung.text or texts.nudge(climb.kind, climb.name, loop, since)
        elif rung.action == "deny":
            calls = sorted({step.call for step in loop if step.repeats})
            fields |= {"text": rung.text or texts.denial(loop, since), "calls": calls, "cwd": cwd}
        return fields

    def _signals_of(self, climb: _Climb) -> list[SignalStatus]:
        return [signal for id in climb.signals if (signal := self.ledger.get(id))]


def _lapses(signal: SignalStatus) -> bool:
    """With its loop: all but a halt that has taken hold, which is a person's to lift."""
    return signal.action not in HALTS or signal.state == "pending"
