"""Turns evidence into `stuck` alerts, one for each episode. The folder's __init__.py explains how."""

from collections import deque
from collections.abc import Iterator
from typing import ClassVar

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import Detector
from stallwatch.monitor.detectors.stuck import kinds
from stallwatch.monitor.detectors.stuck.evidence import Evidence, Streak
from stallwatch.monitor.detectors.stuck.explain import explain, in_telling_order
from stallwatch.monitor.detectors.stuck.parameters import StuckParameters
from stallwatch.monitor.detectors.stuck.symptoms import Symptom, chant_in, symptoms_of
from stallwatch.monitor.detectors.stuck.threshold import allowance, threshold_at
from stallwatch.monitor.labels import is_about
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.merge.spend import Spent
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import STUCK, Alert, Cost
from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.text import digest, excerpt, without_noise


class StuckDetector(Detector):
    """Opens an episode when the symptoms outweigh the progress. Its `value` is the evidence, which can pass 1."""

    name = STUCK
    description = "It goes round in a loop, or thrashes without progress."
    # The first call makes it observable, even before that has a result.
    subscribes_to = (items.CallStarted, items.Prompt, items.Interrupted, items.Text, items.Compacted, events.Label)
    parameters: ClassVar = StuckParameters()

    value: float = 0.0

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._evidence = Evidence(self.parameters)
        self._recent: deque[Step] = deque(maxlen=self.parameters.window + 1)
        self._open: Alert | None = None
        self._episodes = 0
        self._before_onset: tuple[int, Spent] = (0, (None, None))
        """The last step before the open episode, and what had been spent by then."""
        self._steps_of_progress = 0
        """Since the last symptom."""
        self._dismissed: Recent[Symptom, bool] = Recent(self.parameters.max_streaks)
        """The symptoms of episodes that a person has called wrong."""
        self._spoke_after: int | None = None
        """The step that the agent's last message followed."""

    def on_step(self, step: Step) -> Iterator[Alert]:
        step = step.without_text
        self._recent.append(step)
        self._evidence.wear_down(step)
        added = self._add_symptoms(step)
        self.value = self._weighted(self._evidence.shares())
        if added >= self.parameters.notable:
            self.conversation.stuck.last_symptom = step.number
            self._steps_of_progress = 0
        elif step.progress > Progress.NOTHING:
            self._steps_of_progress += 1
            if self._open and self._has_recovered(step):
                yield from self._resolve(step.number)
                return
        yield from self._weigh(added)

    def on_item(self, item: Item) -> Iterator[Alert]:
        match item:
            case items.Prompt() | items.Interrupted():
                self._spoke_after = None
                self._dismissed.clear()
                yield from self._resolve(self.conversation.session.steps)
            case items.Text():
                yield from self._on_text(item)
            case items.Compacted(is_late=False):
                yield from self._add_without_call(Symptom(kinds.COMPACTING), "compaction")
            case events.Label(label=False) if self._open and is_about(item, STUCK, self._open.step):
                for streak in reversed(self._evidence.strongest()):
                    self._dismissed.swap(Symptom(streak.kind, streak.key), True)
                yield from self._resolve(self.conversation.session.steps)

    def _add_symptoms(self, step: Step) -> float:
        """Returns the weight that they would have added without an exemption."""
        if self.conversation.config.exempts_call(step.tool, step.subject):
            return 0.0
        share = self.parameters.exempt_share[step.exemption]
        free = step.requested_runs if self._is_plain_rerun(step) else 0
        added = 0.0
        for symptom in symptoms_of(step):
            if symptom not in self._dismissed:
                added += self._evidence.add(symptom, step, share, free) / share
        return added

    def _is_plain_rerun(self, step: Step) -> bool:
        """As a person means it who says "run it ten times"."""
        follows_no_change = len(self._recent) > 1 and self._recent[-2].workspace == step.workspace
        return step.is_repeat and step.operation not in ("read", "edit") and follows_no_change

    def _on_text(self, text: items.Text) -> Iterator[Alert]:
        if text.role in ("agent", "reasoning") and (chant := chant_in(text.text)):
            quote = f"“{excerpt(chant.sentence, 80)}” {chant.times} times"
            yield from self._add_without_call(Symptom(kinds.CHANTING), quote)
            return
        after = None if text.is_late else self.conversation.session.steps
        # Reminders come between calls too, so only what follows the agent's own words counts.
        follows_own_words = after is not None and after == self._spoke_after
        if text.role == "agent":
            self._spoke_after = after
        if follows_own_words and text.role in ("agent", "harness"):
            verb = "said" if text.role == "agent" else "was told"
            symptom = Symptom(kinds.SAME_WORDS, digest(without_noise(text.text)))
            yield from self._add_without_call(symptom, f"{verb} “{excerpt(text.text, 110)}”")

    def _add_without_call(self, symptom: Symptom, quote: str) -> Iterator[Alert]:
        if symptom in self._dismissed:
            return
        self._steps_of_progress = 0
        added = self._evidence.add(symptom, self._recent[-1] if self._recent else None, quote=quote)
        self.value = self._weighted(self._evidence.shares())
        yield from self._weigh(added)

    def _weigh(self, added: float) -> Iterator[Alert]:
        """Opens an episode if what was `added` has tipped the scale, or brings the open one up to date."""
        step = self._recent[-1].number if self._recent else 0
        alarming = 0.0
        shared = self.conversation.stuck
        if added:
            part = 1 if added >= self.parameters.notable else 0.5
            shared.weighings += 1
            shared.shares = {pattern: part * share for pattern, share in self._evidence.shares().items()}
            alarming = self._weighted(shared.shares)
        shared.closest_call = max(shared.closest_call, round(alarming / allowance(step), 4))
        if self._open:
            self._open = self._open.model_copy(update={"cost": self._cost(step)})
        elif alarming >= self._threshold(step):
            self._open = self._begin_episode(step)
            shared.alert = self._open.id
        if self._open:
            yield from self._report(self._open)

    def _weighted(self, shares: dict[str, float]) -> float:
        weights = self.conversation.calibrated.stuck_weights
        return sum(weights.get(pattern, 1.0) * share for pattern, share in shares.items())

    def _begin_episode(self, step: int) -> Alert:
        streaks = in_telling_order(self._evidence.strongest(), step)
        named = [streaks[0]]
        named += [streak for streak in streaks[1:] if streak.weight >= self.parameters.named_share * self.value]
        steps = {earlier.number: earlier for streak in named for earlier in streak.steps}
        self._before_onset = self._find_onset(streaks[0], steps, step)
        self._episodes += 1
        return Alert(
            id=self.conversation.alerts.id_for(STUCK, str(step), str(self._episodes)),
            kind=STUCK,
            step=step,
            pattern=streaks[0].kind.name,
            risk=self.conversation.calibrated.risk(STUCK, self.value),
            related=sorted(steps.keys() - {step}),
            why=explain(streaks, self._recent),
            cost=self._cost(step),
        )

    def _find_onset(self, leading: Streak, named: dict[int, Step], step: int) -> tuple[int, Spent]:
        if not named:
            return step, (0, 0)
        if leading.quote:  # it began after the last step, with no call
            return step, self._recent[-1].spent_before
        first = named[min(named)]
        return first.number - 1, first.spent_before

    def _has_recovered(self, step: Step) -> bool:
        has_faded = self.value < self.parameters.resolved_below * self._threshold(step.number)
        return has_faded or self._steps_of_progress >= self.parameters.progress_to_resolve

    def _resolve(self, step: int) -> Iterator[Alert]:
        """Ends the open episode, if there is one, and starts the evidence afresh."""
        ended = self._open
        self._open = None
        self.conversation.stuck.alert = None
        self._evidence = Evidence(self.parameters)
        self.value = 0.0
        if ended:
            yield from self._report(ended.model_copy(update={"resolved_step": step, "cost": self._cost(step)}))

    def _report(self, alert: Alert) -> Iterator[Alert]:
        # One that was raised before an exempting tag came must still resolve.
        if alert.id in self.conversation.alerts or not self.conversation.is_exempt:
            yield alert

    def _threshold(self, step: int) -> float:
        return threshold_at(step, self.conversation, self.parameters.lowest_threshold)

    def _cost(self, step: int) -> Cost:
        step_before, (tokens_before, usd_before) = self._before_onset
        tokens, usd = self.conversation.session.spend.so_far
        return Cost(
            steps=step - step_before,
            tokens=None if tokens is None else max(0, tokens - (tokens_before or 0)),
            usd=None if usd is None else round(max(0, usd - (usd_before or 0)), 6),
        )
