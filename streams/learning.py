"""Runs the learner on the journal. Any process may: of two that take the same turn, the first to finish counts."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.detectors.registry import FAMILY_DEFECTS
from stallwatch.monitor.events import Event, Label
from stallwatch.monitor.learning.examples import TrainingExample, example_from, overruled_subjects
from stallwatch.monitor.risk.calibration import FAILURE, shipped
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.training import TargetChange, WaitingLabel

if TYPE_CHECKING:
    from stallwatch.monitor.learning.learner import Learner

log = logging.getLogger(__name__)

LABELS_A_TURN = 50


def catch_up(journal: Journal) -> None:
    while take_turn(journal):
        pass


def take_turn(journal: Journal) -> bool:
    """Learns the oldest labels that wait. False if there are none."""
    turn = journal.training.next_turn(LABELS_A_TURN)
    if turn is None:
        return False
    from stallwatch.monitor.learning.learner import Learner  # river takes a second to import
    from stallwatch.monitor.learning.scoring import recent_quality

    learner = Learner(shipped(), journal.calibrations.get(turn.version_in_use), turn.newest_version, turn.is_held)
    changes = [_learn(journal, learner, waiting) for waiting in turn.labels]
    quality = dict(turn.quality)
    for target, window in learner.windows.items():
        if window:
            quality[target] = recent_quality(window)
        else:
            quality.pop(target, None)
    version = learner.current.version
    is_saved = journal.training.finish(turn, changes, version, quality)
    if is_saved and version != turn.version_in_use:
        log.info("New sessions use calibration %d.", version)
    return True


def _learn(journal: Journal, learner: Learner, waiting: WaitingLabel) -> TargetChange:
    from stallwatch.monitor.learning.learner import WINDOW

    target = waiting.label.target
    if target not in learner.windows:
        learner.windows[target] = journal.training.latest_examples(target, WINDOW)
    history = list(journal.events(waiting.session, up_to=waiting.seq))
    overruled = overruled_subjects(history, waiting.label)
    example = _example(journal, history, waiting.label, waiting.config)
    if example is None:
        return TargetChange(target, overruled, calibration=learner.forget(target, overruled))
    numbered, calibration = learner.learn(example, overruled)
    return TargetChange(target, overruled, numbered, calibration)


def _example(journal: Journal, history: list[Event], label: Label, config: EngineConfig) -> TrainingExample | None:
    if label.target == FAILURE and journal.signals.has_steered(label.session):
        return None  # its outcome is partly our doing
    evidence = None
    if label.target in FAMILY_DEFECTS and (record := journal.record(label.session)):
        evidence = record.defect(label.target).evidence
    try:
        return example_from(history, label, config, evidence)
    except Exception:  # one session must not hold up the labels behind it
        log.exception("The label of %s on session %s cannot be learnt.", label.target, label.session)
        return None
