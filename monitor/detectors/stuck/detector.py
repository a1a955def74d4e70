"""Turns evidence into `stuck` alerts, one for each episode. The folder's __init__.py explains how."""

from collections import deque
from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import Detector
from stallwatch.monitor.detectors.stuck import kinds
from stallwatch.monitor.detectors.stuck.cycles import Cycle, Cycles
from stallwatch.monitor.detectors.stuck.dismissals import Dismissals, is_about_the_present
from stallwatch.monitor.detectors.stuck.episode import Episode
from stallwatch.monitor.detectors.stuck.evidence import Evidence, Streak
from stallwatch.monitor.detectors.stuck.explain import Account, account_of_cycle, account_of_streaks
from stallwatch.monitor.detectors.stuck.parameters import StuckParameters
from stallwatch.monitor.detectors.stuck.replies import IdleReply
from stallwatch.monitor.detectors.stuck.symptoms import Symptom, chant_in, symptoms_of
from stallwatch.monitor.detectors.stuck.threshold import allowance, threshold_at
from stallwatch.monitor.detectors.stuck.traits import Traits, narrow_traits, traits_of, weighted
from stallwatch.monitor.detectors.stuck.turns import Turns, is_from_person
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.merge.spend import Spent
from stallwatch.monitor.record import STUCK, Alert
from stallwatch.monitor.steps import Exemption, Progress, Step
from stallwatch.monitor.text import excerpt

_ROUNDING = 1e-9


class StuckDetector(Detector):
    """Opens an episode when the symptoms outweigh the progress. Its `value` is the evidence, which can pass 1."""

    name = STUCK
    description = "It goes round in a loop, or thrashes without progress."
    subscribes_to = (
        items.CallStarted,
        items.Prompt,
        items.RepeatedPrompt,
        items.Interrupted,
        items.Text,
        items.ModelRequest,
        items.TurnEnded,
        items.Compacted,
        events.Label,
        events.Settings,
    )
    parameters: ClassVar = StuckParameters()

    value: float = 0.0

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._evidence = Evidence(self.parameters)
        self._cycles = self._new_cycles()
        self._turns = Turns(conversation.session, self.parameters.charged_steps)
        self._meter = self._turns.meter
        self._recent: deque[Step] = deque(maxlen=self.parameters.window + 1)
        self._open: Episode | None = None
        self._episodes = 0
        self._steps_of_progress = 0
        """Since the last symptom."""
        self._has_edited = False
        """A file has been brought to a new state in this turn."""
        self._dismissed = Dismissals(self.parameters.max_streaks)

    # Steps

    def on_step(self, step: Step) -> Iterator[Alert]:
        if step.exchange.is_out_of_place:
            return
        idle_reply = self._turns.on_step(step)
        narrow = narrow_traits(step)
        step = step.without_text
        self._recent.append(step)
        self._evidence.wear_down(step)
        if step.effects and step.progress is Progress.CHANGE:
            self._has_edited = True
        if self._open:
            self._open.ends_with_step = False
        added = 0.0
        cycle = None
        if not self.conversation.config.exempts_call(step.tool, step.subject):
            exemption = min(step.exemption, self._turns.exemption, key=self.parameters.exempt_share.__getitem__)
            added = self._add_symptoms(step, exemption, narrow)
            cycle = self._follow_cycles(step, exemption, narrow)
        self._update_value(cycle)
        if added >= self.parameters.notable or cycle:
            self.conversation.stuck.last_symptom = step.number
            self._steps_of_progress = 0
        elif step.progress > Progress.NOTHING:
            self._steps_of_progress += 1
        is_recovering = self._steps_of_progress and step.progress > Progress.NOTHING
        if self._open and is_recovering and self._has_recovered(step):
            yield from self._resolve(step.number)
            return
        yield from self._weigh(added, cycle)
        yield from self._on_idle_reply(idle_reply, self._turns.exemption)

    def _add_symptoms(self, step: Step, exemption: Exemption, narrow: Traits) -> float:
        """Returns the weight that they would have added without an exemption."""
        share = self.parameters.exempt_share[exemption]
        free = step.requested_runs if self._is_plain_rerun(step) else 0
        added = 0.0
        for symptom in symptoms_of(step):
            if self._dismissed.has_symptom(symptom):
                continue
            streak = self._evidence.streak_of(symptom, step.number)
            streak.traits = traits_of(symptom.kind.name, step.operation, narrow)
            added += self._evidence.add_step(streak, step, share, free)
            if self._carries_episode(streak):
                self._charge_step(step)
        return added

    def _follow_cycles(self, step: Step, exemption: Exemption, narrow: Traits) -> Cycle | None:
        if step.result.status == "declined":
            self._cycles = self._new_cycles()  # a person is watching already
            return None
        cycle = self._cycles.add(step, exemption, narrow)
        if cycle is None or self._dismissed.has_cycle(cycle):
            return None
        self._charge_step(step)
        return cycle

    def _is_plain_rerun(self, step: Step) -> bool:
        """As a person means it who says "run it ten times"."""
        follows_no_change = len(self._recent) > 1 and self._recent[-2].workspace == step.workspace
        return step.is_repeat and step.operation not in ("read", "edit") and follows_no_change

    def _new_cycles(self) -> Cycles:
        return Cycles(self.parameters.window, self.parameters.allowed_laps)

    # All else

    def on_item(self, item: Item) -> Iterator[Alert]:
        if isinstance(item, items.TurnEnded) and item.is_by_timer:
            return
        exemption = self._turns.exemption  # a prompt may end one turn's reply, and begin a turn of another pace
        yield from self._on_idle_reply(self._turns.on_item(item), exemption)
        match item:
            case items.Prompt() | items.Interrupted() if is_from_person(item):
                self._dismissed = Dismissals(self.parameters.max_streaks)
                yield from self._resolve(self.conversation.session.steps)
            case items.Prompt() | items.RepeatedPrompt() | items.TurnEnded() if self._has_edited:
                self._has_edited = False  # a turn with new work may open and close like the one before
                self._evidence.end(lambda streak: streak.kind in (kinds.SAME_ANSWER, kinds.REREADING))
                self._update_value()
            case items.Text(role="agent" | "reasoning") if chant := chant_in(item.text):
                quote = f"“{excerpt(chant.sentence, 80)}” {chant.times} times"
                yield from self._add_without_call(self._streak_of(kinds.CHANTING, quote, self._meter.after_step))
            case items.Compacted(is_late=False):
                yield from self._add_without_call(self._streak_of(kinds.COMPACTING, "compaction", self._spent))
            case items.ModelRequest() if self._open and self._open.ends_with_step:
                self._open.spent_after = self._meter.after_step
                yield from self._report(self._open.priced_alert)
            case events.Label(label=False):
                yield from self._on_wrong(item)
            case events.Settings():
                yield from self._on_settings()

    def _on_idle_reply(self, reply: IdleReply | None, exemption: Exemption) -> Iterator[Alert]:
        if reply is None:
            return
        # An agent that has made no call yet may be one that only answers questions.
        is_chat = reply.has_changed and not reply.is_error and not self.conversation.session.steps
        if reply.has_substance or is_chat:
            self._evidence.end(lambda streak: streak.kind is kinds.NO_WORK)
            self._update_value()
            if self._open and self._has_faded(self._step):
                yield from self._resolve(self._step)
            return
        streak = self._streak_of(kinds.NO_WORK, reply.quote, reply.spent_before)
        if streak is None:
            return
        streak.has_same_words = not streak.count or (streak.has_same_words and streak.words == reply.words)
        streak.words = reply.words
        streak.is_error = reply.is_error
        if reply.is_error:  # neither a pace nor other words excuse a request that fails
            yield from self._add_without_call(streak, spent=reply.spent_after)
        else:
            yield from self._add_without_call(streak, reply.has_changed, exemption, reply.spent_after)

    def _streak_of(self, kind: kinds.SymptomKind, quote: str, spent_before: Spent) -> Streak | None:
        """That of a symptom which needs no call. None if it has been dismissed."""
        if self._dismissed.has_symptom(Symptom(kind)):
            return None
        streak = self._evidence.streak_of(Symptom(kind), self._step)
        if not streak.count:
            streak.spent_before = spent_before
        streak.quote = quote
        streak.traits = traits_of(kind.name, None, narrow_traits(None, quote))
        return streak

    def _add_without_call(
        self,
        streak: Streak | None,
        has_changed: bool = False,
        exemption: Exemption = Exemption.NONE,
        spent: Spent | None = None,
    ) -> Iterator[Alert]:
        """`spent` is what had been spent with this sighting, if that is not all that has been by now."""
        if streak is None:
            return
        added = self._evidence.add(streak, has_changed, self.parameters.exempt_share[exemption])
        self._update_value()
        if added >= self.parameters.notable:
            self._steps_of_progress = 0
            self.conversation.stuck.idle_replies += 1
        if self._open and self._carries_episode(streak):
            self._open.last = max(self._open.last, self._step)
            self._open.spent_after = spent or self._spent
            self._open.ends_with_step = False
        yield from self._weigh(added, spent=spent)

    def _on_wrong(self, label: events.Label) -> Iterator[Alert]:
        alerts = self.conversation.alerts.latest
        streaks = self._evidence.strongest()
        if self._open is None:
            meant = [streak for streak in streaks if is_about_the_present(label, streak.began, None, alerts)]
            self._dismissed.add(meant, ())
            self._evidence.end(lambda streak: streak in meant)
            self._update_value()
        elif is_about_the_present(label, self._open.began, self._open, alerts):
            self._dismissed.add(streaks, self._looping_steps)
            yield from self._resolve(self.conversation.session.steps)

    def _on_settings(self) -> Iterator[Alert]:
        """What is exempt now is no evidence any more, and its episode is over."""
        config = self.conversation.config

        def is_exempt(steps: list[Step]) -> bool:
            return bool(steps) and all(config.exempts_call(step.tool, step.subject) for step in steps)

        before = self.value
        self._evidence.end(lambda streak: is_exempt(streak.steps[-1:]))
        self._update_value()
        if self._open:
            has_lost_ground = self.value < before and self._has_faded(self._step) and self._open.symptoms
            if self.conversation.is_exempt or has_lost_ground or is_exempt(self._looping_steps):
                yield from self._resolve(self.conversation.session.steps)

    # Episodes

    def _weigh(self, added: float, cycle: Cycle | None = None, spent: Spent | None = None) -> Iterator[Alert]:
        """Opens an episode if what was `added` has tipped the scale, or brings the open one up to date."""
        if added or cycle:
            shared = self.conversation.stuck
            weights = self.conversation.calibrated.stuck_weights
            part = 1 if added >= self.parameters.notable else 0.5
            shared.weighings += 1
            shared.shares = {traits: part * share for traits, share in self._evidence.shares().items()}
            shared.ceiling = _shares_of(cycle)
            shared.threshold = self._threshold(self._step)
            alarming = weighted(shared.shares, weights)
            shared.closest_call = max(shared.closest_call, round(alarming / allowance(self._step), 4))
            if self._open is None:
                if alarming >= shared.threshold:
                    streaks = self._evidence.strongest()
                    self._begin_episode(account_of_streaks(streaks, self._recent, self.parameters.named_share), spent)
                elif cycle and weighted(shared.ceiling, weights) >= 1 - _ROUNDING:
                    self._begin_episode(account_of_cycle(cycle, self._recent), spent)
        if self._open:
            yield from self._report(self._open.priced_alert)

    def _begin_episode(self, account: Account, spent: Spent | None) -> None:
        step = self._step
        self._episodes += 1
        alert = Alert(
            id=self.conversation.alerts.id_for(STUCK, str(step), str(self._episodes)),
            kind=STUCK,
            step=step,
            pattern=account.pattern,
            risk=self.conversation.calibrated.risk(STUCK, self.value),
            related=[number for number in account.steps if number != step],
            why=account.why,
        )
        before = account.spent_before or self._meter.spent_before(account.first)
        symptoms = set(account.symptoms)
        self._open = Episode(alert, symptoms, account.began, account.first, step, before, spent or self._spent)
        self._open.ends_with_step = self._open.spent_after == self._meter.after_step
        self.conversation.stuck.alert = alert.id

    def _carries_episode(self, streak: Streak) -> bool:
        """Whether its latest sighting is part of the open episode, and not the odd repeat in healthy work."""
        if self._open is None:
            return False
        is_named = streak.symptom in self._open.symptoms and streak.count > 1
        return is_named or streak.weight >= self.parameters.resolved_below * self._threshold(self._step)

    def _charge_step(self, step: Step) -> None:
        if self._open:
            self._open.last = step.number
            self._open.spent_after = self._meter.after_step
            self._open.ends_with_step = True

    def _update_value(self, cycle: Cycle | None = None) -> None:
        weights = self.conversation.calibrated.stuck_weights
        self.value = weighted(self._evidence.shares(), weights)
        if cycle:
            self.value = max(self.value, min(1, weighted(_shares_of(cycle), weights)))

    def _has_recovered(self, step: Step) -> bool:
        return self._has_faded(step.number) or self._steps_of_progress >= self.parameters.progress_to_resolve

    def _has_faded(self, step: int) -> bool:
        return self.value < self.parameters.resolved_below * self._threshold(step)

    def _resolve(self, step: int) -> Iterator[Alert]:
        """Ends the open episode, if there is one, and starts the evidence afresh."""
        ended = self._open
        self._open = None
        self.conversation.stuck.alert = None
        self._evidence = Evidence(self.parameters)
        self._cycles = self._new_cycles()
        self.value = 0.0
        if ended:
            yield from self._report(ended.priced_alert.model_copy(update={"resolved_step": step}))

    def _report(self, alert: Alert) -> Iterator[Alert]:
        # One that was raised before an exempting tag came must still resolve.
        if alert.id in self.conversation.alerts or not self.conversation.is_exempt:
            yield alert

    def _threshold(self, step: int) -> float:
        return threshold_at(step, self.conversation, self.parameters.lowest_threshold)

    @property
    def _step(self) -> int:
        return self._recent[-1].number if self._recent else 0

    @property
    def _looping_steps(self) -> list[Step]:
        """The recent ones of the open episode."""
        return [step for step in self._recent if self._open and self._open.first <= step.number <= self._open.last]

    @property
    def _spent(self) -> Spent:
        return self.conversation.session.spend.so_far


def _shares_of(cycle: Cycle | None) -> dict[Traits, float]:
    """They add up to 1 in the lap in which it becomes a loop."""
    if cycle is None:
        return {}
    shares: dict[Traits, float] = {}
    for traits in cycle.traits:
        shares[traits] = shares.get(traits, 0.0) + cycle.laps / cycle.allowed / len(cycle.lap)
    return shares
