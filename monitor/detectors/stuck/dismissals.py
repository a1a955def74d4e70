"""What a person has called wrong, and which evidence such a label is about."""

from collections.abc import Iterable, Sequence

from stallwatch.monitor.detectors.stuck.cycles import Cycle
from stallwatch.monitor.detectors.stuck.episode import Episode
from stallwatch.monitor.detectors.stuck.evidence import Streak
from stallwatch.monitor.detectors.stuck.symptoms import Symptom
from stallwatch.monitor.events import Label
from stallwatch.monitor.labels import is_about
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import STUCK, Alert
from stallwatch.monitor.steps import Step


def is_about_the_present(label: Label, began: int, episode: Episode | None, alerts: Iterable[Alert]) -> bool:
    """Whether the label means evidence that began at the step `began`.

    A label names the step of an alert. An earlier engine may have raised that at another step than this one does, so
    any step since the evidence began will do, but for that of an episode which is over.
    """
    if episode and is_about(label, STUCK, episode.alert.step):
        return True
    if label.step is None or not is_about(label, STUCK, label.step):
        return False
    over = (alert.step for alert in alerts if alert.kind == STUCK and alert.resolved_step is not None)
    return began <= label.step and label.step not in over


class Dismissals:
    """The symptoms and calls of the loops that were called wrong. They do not count until a person speaks."""

    def __init__(self, limit: int) -> None:
        self._symptoms: Recent[Symptom, bool] = Recent(limit)
        self._calls: Recent[str, bool] = Recent(limit)

    def add(self, streaks: Sequence[Streak], steps: Iterable[Step]) -> None:
        """The streaks come with the strongest first, and that is kept longest."""
        for step in steps:
            self._calls.swap(step.call_key, True)
        for streak in reversed(streaks):
            self._symptoms.swap(streak.symptom, True)
            for step in streak.steps[-1:]:
                self._calls.swap(step.call_key, True)

    def has_symptom(self, symptom: Symptom) -> bool:
        return symptom in self._symptoms

    def has_cycle(self, cycle: Cycle) -> bool:
        return all(step.call_key in self._calls for step in cycle.lap)
