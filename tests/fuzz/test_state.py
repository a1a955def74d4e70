import pickle

import pytest

from stallwatch.monitor.session import Session
from tests.support.chaos import chaos

SAMPLES = 100


@pytest.mark.first
def test_every_detector_s_state_stays_bounded(effort):
    steps, session, sizes = min(100_000, 12_000 * effort), Session("chaos"), []
    parts = session.detectors._detectors | {"session": session}
    for event in chaos(1):
        assert session.apply(event).faults == []
        if session.steps == steps // SAMPLES * (len(sizes) + 1):
            sizes.append({name: len(pickle.dumps(part)) for name, part in parts.items()})
            if len(sizes) == SAMPLES:
                break
    for name in parts:
        early, late = (max(size[name] for size in some) for some in (sizes[:50], sizes[80:]))
        assert late <= 1.5 * early, name  # what grows with the steps would be twice as large
