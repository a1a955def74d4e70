"""Turns a label of `stuck` into a demand on the weights, while its session is replayed."""

from stallwatch.monitor.detectors.restarts.attempt import PATTERN as RESTARTED_JOB
from stallwatch.monitor.events import Label
from stallwatch.monitor.labels import is_about
from stallwatch.monitor.learning.demands import Demand, Peaks
from stallwatch.monitor.record import STUCK
from stallwatch.monitor.session import Session, Update

GRACE = 2  # steps by which a right alert may come later
WRONG_MARGIN = 2.0
"""A wrong alert is often marked before its evidence has peaked, and the next of its kind may go on for longer."""
MISSED_MARGIN = 1.15
"""A fit stops just short of what is asked, so a loop without an alert asks for a little more than the threshold."""
RIGHT_WEIGHT = 2.0
"""A loop that is missed costs more than a false alarm, so a kind goes quiet only if two alerts in three are wrong."""


class StuckLabel:
    """Right asks for the alert about as early as it came. Wrong asks for none, however far the episode went."""

    def __init__(self, label: Label, session: Session) -> None:
        self._label = label
        self._session = session
        self._peaks = Peaks(session.calibration.stuck_weights.by_trait)
        self._weighings = 0
        self._episodes: dict[str, int] = {}
        """By its id, the step of each alert that the label is about."""
        self._has_restarts = False

    @property
    def is_about_restarts(self) -> bool:
        """Such an alert rests on other sessions, so its label says nothing of this one's evidence."""
        return self._has_restarts and not self._episodes

    def on_update(self, update: Update) -> None:
        for alert in update.alerts:
            if alert.kind == STUCK and is_about(self._label, STUCK, alert.step):
                if alert.pattern == RESTARTED_JOB:
                    self._has_restarts = True
                else:
                    self._episodes[alert.id] = alert.step
        stuck = self._session.conversation.stuck
        if stuck.weighings > self._weighings and self._is_about_present():
            self._peaks.add_weighing(stuck)
        self._weighings = stuck.weighings

    def demand(self) -> Demand | None:
        """None if the session had no evidence that a weight could change."""
        moments = self._peaks.moments
        if not moments:
            return None
        if self._label.label:
            return Demand(
                alerts=True, moments=moments, margin=1 if self._episodes else MISSED_MARGIN, weight=RIGHT_WEIGHT
            )
        return Demand(alerts=False, moments=moments, margin=WRONG_MARGIN if self._episodes else 1)

    def _is_about_present(self) -> bool:
        conversation = self._session.conversation
        alerted_at = self._episodes.get(conversation.stuck.alert or "")
        if alerted_at is not None:
            return not self._label.label or conversation.step <= alerted_at + GRACE
        if self._label.step is None:
            return not (self._label.label and self._episodes)
        return conversation.step == self._label.step
