"""Whether a machine's turns come slowly enough to be a schedule at work, as a heartbeat's do."""

from stallwatch.monitor.steps import Exemption, Step
from stallwatch.monitor.steps.exemptions import LONG_PAUSE_LASTS
from stallwatch.monitor.steps.requests import requested_pace, scheduled_pace

SLOW = 60  # seconds of quiet before a turn, which are as good as a pause where no pace was asked for
VERY_SLOW = 300  # the same where a slower pace was asked for
EARLY = 0.5  # the share of the asked time after which a turn is on schedule
PROMPT_READ = 4000  # characters


class Pace:
    """The exemption of the present turn, which all its steps and replies have."""

    def __init__(self) -> None:
        self.exemption = Exemption.NONE
        self._asked: float | None = None
        self._scheduled_until: int | None = None
        self._turn_began: float | None = None
        self._last_active: float | None = None
        self._is_between_turns = False

    def on_person(self, text: str, now: float) -> None:
        self.exemption = Exemption.NONE
        self._asked = requested_pace(text[:PROMPT_READ]) or self._asked
        self._turn_began = now
        self._is_between_turns = False

    def on_step(self, step: Step, now: float) -> None:
        """The step must still have its text."""
        if step.operation == "other":
            expressions = (value for value in step.exchange.call.args.values() if isinstance(value, str))
            self._asked = next(filter(None, map(scheduled_pace, expressions)), self._asked)
        if self._asked and step.pause >= EARLY * self._asked:  # it keeps the schedule itself, within one turn
            self._scheduled_until = step.number + LONG_PAUSE_LASTS
            self.exemption = Exemption.SCHEDULED
        elif step.number - 1 == self._scheduled_until:
            self.exemption = Exemption.NONE
        self._last_active = now
        self._is_between_turns = False

    def on_reply(self, now: float) -> None:
        self._last_active = now
        self._is_between_turns = True

    def on_machine(self, text: str, now: float, is_prompt: bool) -> None:
        """Words of the harness begin a turn only if they follow a reply. Others are reminders."""
        if not (is_prompt or self._is_between_turns):
            return
        if is_prompt:
            self._asked = self._asked or requested_pace(text[:PROMPT_READ])
        period = now - (self._turn_began or now)
        quiet = now - (self._last_active or now)
        if self._asked and period >= EARLY * self._asked:
            self.exemption = Exemption.SCHEDULED
        elif quiet >= (VERY_SLOW if self._asked else SLOW):
            self.exemption = Exemption.PACED
        else:
            self.exemption = Exemption.NONE
        self._turn_began = now
        self._is_between_turns = False
