"""An episode: the time for which one alert is open, and what it has cost."""

from dataclasses import dataclass

from stallwatch.monitor.detectors.stuck.cost import cost_between
from stallwatch.monitor.detectors.stuck.symptoms import Symptom
from stallwatch.monitor.merge.spend import Spent
from stallwatch.monitor.record import Alert


@dataclass
class Episode:
    """One loop, from its first step or reply to the last that was part of it."""

    alert: Alert
    symptoms: set[Symptom]
    """Those that the alert names."""
    began: int
    """The step with which its evidence began. That may be before the loop did."""
    first: int
    last: int
    """The steps that are charged. Without any, `last` is less than `first`."""
    spent_before: Spent
    spent_after: Spent
    ends_with_step: bool = False
    """The session's last step is its last, so it is also charged what is told of that step's request later."""

    @property
    def priced_alert(self) -> Alert:
        cost = cost_between(max(0, self.last - self.first + 1), self.spent_before, self.spent_after)
        if cost != self.alert.cost:
            self.alert = self.alert.model_copy(update={"cost": cost})
        return self.alert
