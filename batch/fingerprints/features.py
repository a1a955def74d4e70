"""Traces as numbers. This is all that the probe sees."""

from collections.abc import Sequence

import numpy as np

from stallwatch.batch.fingerprints.vocabulary import Floats, Vocabulary, spelled
from stallwatch.batch.runs.habits import HABITS
from stallwatch.batch.runs.traces import Trace

LENGTH_SCALE = 3  # brings the logarithm of a length near the range of the other features
PROCEDURE_WEIGHT = 0.5  # a session has few of each, so their shares are the noisiest


def habit_shares(traces: Sequence[Trace]) -> Floats:
    """Of each session's steps."""
    rows = [[trace.habits.get(name, 0) / max(1, len(trace.lines)) for name in HABITS] for trace in traces]
    return np.array(rows, dtype=float).reshape(len(traces), len(HABITS))


class Behaviour:
    """The features of sessions. Shares are given as roots, whose noise is alike for rare habits and common ones."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        self.sessions = [spelled(trace.atoms) for trace in traces]
        self.length: Floats = np.log1p([len(trace.lines) for trace in traces])[:, None] / LENGTH_SCALE
        self.atoms = np.sqrt(Vocabulary().shares(self.sessions))
        self.manner = np.hstack([self.atoms, np.sqrt(habit_shares(traces))])
        """Atoms and habits: what needs no vocabulary."""

    def features(self, vocabulary: Vocabulary) -> Floats:
        procedures = PROCEDURE_WEIGHT * np.sqrt(vocabulary.shares(self.sessions))
        return np.hstack([self.length, self.manner, procedures])
