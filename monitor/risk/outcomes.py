"""Which of a session's events the learner should hear of."""

from stallwatch.monitor import events
from stallwatch.monitor.merge.merger import Merger
from stallwatch.monitor.risk.calibration import FAILURE, TARGETS


class LabelsToLearn:
    """Picks out the labels that a risk belongs to, and turns the task's outcome into a label of `failure`."""

    def __init__(self, session: Merger) -> None:
        self._session = session
        self._last_learnt: tuple[str, int] | None = None
        """The outcome, and the number of steps then."""

    def brought_by(self, event: events.Event) -> events.Label | None:
        """Called after the merge stage has taken the event."""
        if isinstance(event, events.Label):
            return event if event.target in TARGETS and event.target != FAILURE else None
        outcome = self._session.info.outcome
        # An outcome that came before the last steps is learnt anew at the end.
        if outcome is None or not isinstance(event, events.Outcome | events.End):
            return None
        if self._last_learnt == (outcome, self._session.steps):
            return None
        self._last_learnt = (outcome, self._session.steps)
        has_failed = outcome == "fail"
        return events.Label(v=1, id=event.id, session=event.session, type="label", target=FAILURE, label=has_failed)
