"""Runs the learner on the journal. Any process may: of two that take the same turn, the first to finish counts."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from stallwatch.monitor.detectors.registry import FAMILY_DEFECTS
from stallwatch.monitor.events import Event
from stallwatch.monitor.learning.demands import anchors
from stallwatch.monitor.learning.examples import TrainingExample, example_from, overruled_subjects
from stallwatch.monitor.risk.calibration import FAILURE, shipped
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.training import TargetChange, Turn, WaitingLabel

if TYPE_CHECKING:
    from stallwatch.monitor.learning.learner import Learner
    from stallwatch.monitor.learning.window import Window

log = logging.getLogger(__name__)

LABELS_A_TURN = 50


class Trainer:
    """Takes the learner's turns in one process. It keeps the learner's windows, unless another process takes a turn."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._windows: dict[str, Window] = {}
        self._next_turn: int | None = None
        """The number of the turn for which the windows are up to date."""

    def take_turn(self) -> bool:
        """Learns the oldest labels that wait. False if there are none."""
        turn = self._journal.training.next_turn(LABELS_A_TURN)
        if turn is None:
            return False
        learner = self._learner_for(turn)
        self._next_turn = None  # the windows are ahead of the journal until the turn is saved
        changes = [self._learn(learner, waiting) for waiting in turn.labels]
        quality = dict(turn.quality)
        for target in {change.target for change in changes}:
            if learner.windows[target].examples:
                quality[target] = learner.windows[target].quality()
            else:
                quality.pop(target, None)
        version = learner.current.version
        if self._journal.training.finish(turn, changes, version, quality):
            self._windows = learner.windows
            self._next_turn = turn.number + 1
            if version != turn.version_in_use:
                log.info("New sessions use calibration %d.", version)
        return True

    def _learner_for(self, turn: Turn) -> Learner:
        from stallwatch.monitor.learning.learner import Learner  # river takes a second to import

        in_use = self._journal.calibrations.get(turn.version_in_use)
        learner = Learner(shipped(), in_use, turn.newest_version, turn.is_held, anchors())
        if turn.number == self._next_turn:
            learner.windows.update(self._windows)
        return learner

    def _learn(self, learner: Learner, waiting: WaitingLabel) -> TargetChange:
        from stallwatch.monitor.learning.window import LARGEST, Window

        journal = self._journal
        target = waiting.label.target
        if target not in learner.windows:
            learner.windows[target] = Window(journal.training.latest_examples(target, LARGEST))
        history = list(journal.events(waiting.session, up_to=waiting.seq))
        overruled = overruled_subjects(history, waiting.label)
        example = _example(journal, history, waiting)
        if example is None:
            return TargetChange(target, overruled, calibration=learner.forget(target, overruled))
        numbered, calibration = learner.learn(example, overruled)
        return TargetChange(target, overruled, numbered, calibration)


def catch_up(journal: Journal) -> None:
    trainer = Trainer(journal)
    while trainer.take_turn():
        pass


def _example(journal: Journal, history: list[Event], waiting: WaitingLabel) -> TrainingExample | None:
    label = waiting.label
    if label.target == FAILURE and journal.signals.has_steered(label.session):
        return None  # its outcome is partly our doing
    evidence = None
    if label.target in FAMILY_DEFECTS and (record := journal.record(label.session)):
        evidence = record.defect(label.target).evidence
    try:
        return example_from(history, label, waiting.config, evidence, journal.calibrations.get(waiting.calibration))
    except Exception:  # one session must not hold up the labels behind it
        log.exception("The label of %s on session %s cannot be learnt.", label.target, label.session)
        return None
