"""What holds for every detector."""

import pytest

from stallwatch.monitor.detectors.defects.duplicate_step import DuplicateStep
from stallwatch.monitor.detectors.registry import FINDINGS
from stallwatch.monitor.session import Session
from tests.support.chaos import chaotic_family
from tests.support.engine import records_of

SEEDS = range(4)


def findings_in(record):
    return [*record.findings, *record.exempted, *record.control_findings, *record.integrity_findings]


def test_the_random_sessions_set_off_every_detector_and_findings_name_real_steps():
    records = [record for seed in SEEDS for record in records_of(chaotic_family(seed, 1000))]
    expected = set(FINDINGS)
    set_off = {f.defect for record in records for f in findings_in(record) if not f.exempt}
    assert set_off == expected, "Add a call that sets the new detector off to `_moves` in tests/support/chaos.py."
    for record in records:
        assert all(1 <= step <= record.steps for f in findings_in(record) for step in (f.step, *f.related))
        values = [*record.control.values(), *(defect.evidence for defect in record.defects.values()), record.pb]
        assert all(0 <= value <= 1 for value in values if value is not None)


@pytest.mark.parametrize("seed", SEEDS)
def test_later_steps_take_back_no_finding_and_no_evidence(seed):
    events = chaotic_family(seed, 400)
    whole = {record.session: record for record in records_of(events)}
    for length in range(50, len(events), 191):
        # Read while it is still running, so that the cut is not taken for the end of a turn.
        for part in records_of(events[:length], now=events[length].time):
            assert [f for f in findings_in(part) if f not in findings_in(whole[part.session])] == []
            for name, defect in part.defects.items():
                if name == "wrapper_workflow":
                    continue  # a parent has the share among all its sub-agents so far
                assert not defect.observable or defect.evidence <= whole[part.session].defects[name].evidence


def test_a_detector_that_fails_becomes_unobservable_and_the_others_go_on(agent, monkeypatch):
    events = agent.fail("make").fail("make").fail("make").fail("make").events
    session = Session("story")
    for event in events[:2]:
        session.apply(event)
    monkeypatch.setattr(DuplicateStep, "on_step", lambda *_: 1 / 0)
    faults = [fault.detector for event in events[2:] for fault in session.apply(event).faults]
    summary = session.summary()
    assert (faults, summary.defects["duplicate_step"].observable) == (["duplicate_step"], False)
    assert (summary.open_alerts, summary.defects["tool_call_chain"].band) == (["stuck"], "error")
