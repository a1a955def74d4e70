"""Turns evidence into `stuck` alerts: one for each episode."""

from collections import deque
from collections.abc import Callable

from stallwatch.monitor.calibration.features import allowance
from stallwatch.monitor.calibration.model import Healthy
from stallwatch.monitor.events import Label, Message
from stallwatch.monitor.labels import is_about
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Alert, Cost
from stallwatch.monitor.spend import Spent
from stallwatch.monitor.steps import Gain, Step
from stallwatch.monitor.stuck import patterns
from stallwatch.monitor.stuck.evidence import THREADS, WINDOW, Evidence
from stallwatch.monitor.stuck.excuses import Excuse, Excuses
from stallwatch.monitor.stuck.explain import explain, in_telling_order
from stallwatch.monitor.stuck.signs import Sign, chant_in, signs_of
from stallwatch.monitor.text import digest, excerpt, without_noise
from stallwatch.monitor.watching import Watching

# An episode is over when this much of the threshold is left, or after this many gains with no sign of the loop.
RESOLVED_BELOW = 0.5
GAINS_TO_RESOLVE = 8
PRODS = 3
FAINTEST = 0.15  # no budget, however large, makes less than this a loop
NAMED_SHARE = 0.08  # of the evidence, for a thread's steps to be named in the alert
NOTABLE = 0.05  # a sign that adds less keeps no alert open, and raises one only on twice the evidence


class Episodes:
    """Each method returns the alert that it has raised or changed, if any."""

    def __init__(self, session: str, watching: Watching, healthy: Healthy, risk: Callable[[float], float]) -> None:
        self.open: Alert | None = None
        self.peak = 0.0
        self.went_on = False
        """Whether the last step was a sign of being stuck."""
        self.nearest = 0.0
        """The highest evidence that could have raised an alert, over the allowance for its step."""
        self._risk = risk
        self._budgeted = healthy.threshold(watching.false_alarms) if watching.false_alarms else None
        self._session = session
        self._watching = watching
        self._raised = 0
        self._evidence = Evidence()
        self.excuses = Excuses()
        self._recent: deque[Step] = deque(maxlen=WINDOW + 1)
        self._onset: tuple[int, Spent] = (0, (None, None))
        self._gains = 0
        self._compaction = ("", -1)
        self._prompt = ("", 0)
        self._dismissed: Recent[Sign, bool] = Recent(THREADS)
        self._spoke_after: int | None = None

    @property
    def evidence(self) -> float:
        return self._evidence.total

    def observe(self, step: Step, excuse: Excuse, spent: Spent) -> Alert | None:
        self._recent.append(step)
        self._evidence.wear_down(step)
        share, added = excuse.value, 0.0
        for sign in () if self._watching.exempts_call(step.tool, step.subject) else signs_of(step):
            asked_for = sign[0] is patterns.FRUITLESS_SEARCH and self.excuses.was_asked_for(step)
            if not asked_for and sign not in self._dismissed:
                asked = step.repeats and step.operation not in ("read", "edit") and self._is_idle(step)
                added += self._evidence.add(sign, step, share, self.excuses.free_runs if asked else 0) / share
        self.went_on = added >= NOTABLE
        self._gains = 0 if self.went_on else self._gains + (step.gain > Gain.NOTHING)
        if self.open and added < NOTABLE and step.gain > Gain.NOTHING:
            fading = self._evidence.total < RESOLVED_BELOW * self._threshold(step.number)
            if fading or self._gains >= GAINS_TO_RESOLVE:
                return self._resolve(step.number, spent)
        return self._weigh(added, spent)

    def hear(self, message: Message, after: int | None, spent: Spent) -> Alert | None:
        """Text from the agent or the harness. It came `after` that many calls; None if hooks have run ahead."""
        if message.role in ("agent", "reasoning") and (chant := chant_in(message.text)):
            return self._sight((patterns.CHANTING, ""), f"“{excerpt(chant[0], 80)}” {chant[1]} times", spent)
        # Reminders come between calls too, so only what follows the agent's own words counts.
        answers = after is not None and after == self._spoke_after
        if message.role == "agent":
            self._spoke_after = after
        if not answers or message.role not in ("agent", "harness"):
            return None
        verb = "said" if message.role == "agent" else "was told"
        sign = patterns.SAME_WORDS, digest(without_noise(message.text))
        return self._sight(sign, f"{verb} “{excerpt(message.text, 110)}”", spent)

    def compacted(self, origin: str, after: int, spent: Spent) -> Alert | None:
        if self._compaction[1] == after and self._compaction[0] != origin:
            return None  # another origin's report of the same one
        self._compaction = origin, after
        return self._sight((patterns.COMPACTING, ""), "compaction", spent)

    def is_prodding(self, text: str) -> bool:
        """Whether this prompt has come too often in a row to be a person's new idea."""
        prompt = digest(text)
        self._prompt = prompt, self._prompt[1] + 1 if prompt == self._prompt[0] else 1
        return bool(text) and self._prompt[1] >= PRODS

    def dismiss(self, label: Label, step: int, spent: Spent) -> Alert | None:
        """A person says that the alert is wrong. What it was about no longer counts."""
        if not self.open or not is_about(label, self.open.kind, self.open.step):
            return None
        for thread in reversed(self._evidence.strongest()):
            self._dismissed.swap((thread.pattern, thread.key), True)
        return self._resolve(step, spent)

    def person_spoke(self, text: str, step: int, spent: Spent) -> Alert | None:
        self.excuses, self._spoke_after = Excuses(text), None
        self._dismissed.clear()
        return self._resolve(step, spent)

    def _threshold(self, step: int) -> float:
        if self._budgeted is None:
            return self._watching.threshold
        return max(FAINTEST, self._budgeted + 1e-4) * allowance(step)  # strictly above the healthy session's

    def _is_idle(self, step: Step) -> bool:
        return len(self._recent) > 1 and self._recent[-2].world == step.world

    def _sight(self, sign: Sign, quote: str, spent: Spent) -> Alert | None:
        if sign in self._dismissed:
            return None
        self._gains = 0
        return self._weigh(self._evidence.add(sign, self._recent[-1] if self._recent else None, quote=quote), spent)

    def _weigh(self, added: float, spent: Spent) -> Alert | None:
        step = self._recent[-1].number if self._recent else 0
        total = self._evidence.total if added else 0
        alarming = total if added >= NOTABLE else total / 2
        self.peak, self.nearest = max(self.peak, total), max(self.nearest, round(alarming / allowance(step), 4))
        if self.open:
            self.open = self.open.model_copy(update={"cost": self._cost(step, spent)})
        elif alarming >= self._threshold(step):
            threads = in_telling_order(self._evidence.strongest(), step)
            named = [t for t in threads if t is threads[0] or t.weight >= NAMED_SHARE * total]
            steps = {earlier.number: earlier for thread in named for earlier in thread.steps}
            first = steps[min(steps)] if steps and not threads[0].quote else None
            self._onset = (
                (first.number - 1, first.spent) if first else (step, self._recent[-1].spent if steps else (0, 0))
            )
            self._raised += 1
            self.open = Alert(
                id=digest(self._session, "stuck", str(step), str(self._raised)),
                kind="stuck",
                step=step,
                pattern=threads[0].pattern.name,
                risk=self._risk(total),
                related=sorted(steps.keys() - {step}),
                why=explain(threads, self._recent),
                cost=self._cost(step, spent),
            )
        return self.open

    def _resolve(self, step: int, spent: Spent) -> Alert | None:
        alert, self.open, self._evidence = self.open, None, Evidence()
        return alert and alert.model_copy(update={"resolved_step": step, "cost": self._cost(step, spent)})

    def _cost(self, step: int, spent: Spent) -> Cost:
        since, (tokens, usd) = self._onset
        return Cost(
            steps=step - since,
            tokens=None if spent[0] is None else max(0, spent[0] - (tokens or 0)),
            usd=None if spent[1] is None else round(max(0, spent[1] - (usd or 0)), 6),
        )
