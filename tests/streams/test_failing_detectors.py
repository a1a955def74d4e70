"""Every detector fails alone: the events are stored, and the other detectors go on."""

import pytest

from stallwatch.monitor.detectors.protocol import Detector
from stallwatch.monitor.detectors.registry import DETECTORS, FAMILY_DEFECTS
from tests.support.chaos import chaotic_family
from tests.support.monitor import Monitor

SETTINGS = {"patterns": {"editing": "edit"}, "budget": {"steps": 5}, "silence": 900}
EVENTS = chaotic_family(0, 70)
METHODS = ("__init__", "on_step", "on_item", "timers", "notes_for_family")
# What these find rests on another detector's work.
DEPENDS_ON = {
    **dict.fromkeys(["authority_handoff", "tool_call_chain", "weak_tool"], "stuck"),
    **dict.fromkeys(["wrapper_workflow", "context_coupling"], "delegations"),
}
CASES = [
    pytest.param(detector, method, id=f"{detector.name}.{method}")
    for detector in DETECTORS
    for method in METHODS
    if getattr(detector, method) is not getattr(Detector, method)
]


def fail(*_):
    raise ZeroDivisionError


def watched(folder):
    """The monitor after all the events, which it must have stored."""
    monitor = Monitor(folder / "journal.db", **SETTINGS)
    for start in range(0, len(EVENTS), 100):
        assert monitor.ingest(EVENTS[start : start + 100]) == []
    sessions = {event.session for event in EVENTS}
    stored = [event for id in sessions for event in monitor.journal.events(id) if event.origin != "monitor"]
    assert len(stored) == len(EVENTS)
    records = [monitor.journal.record(id) for id in sorted(sessions)]
    monitor.journal.database.close()
    return monitor, records


def reports_in(records, without):
    """The findings, alerts and evidence of each session, but for those of these detectors."""
    reports = []
    for record in records:
        findings = [*record.findings, *record.exempted, *record.control_findings, *record.integrity_findings]
        evidence = {name: defect.evidence for name, defect in {"stuck": record.stuck, **record.defects}.items()}
        reports += [finding for finding in findings if finding.defect not in without]
        reports += [(a.kind, a.step, a.why) for a in record.alerts if not {a.kind, a.pattern} & without]
        reports += [(name, value) for name, value in evidence.items() if name not in without]
    return reports


@pytest.fixture(scope="module")
def unharmed(tmp_path_factory):
    _, records = watched(tmp_path_factory.mktemp("unharmed"))
    assert {"pattern", "budget"} <= {alert.kind for record in records for alert in record.alerts}
    return records


def test_each_registered_detector_has_a_case():
    assert {case.values[0] for case in CASES} == set(DETECTORS)


@pytest.mark.parametrize(("detector", "method"), CASES)
def test_a_detector_that_raises_is_counted_and_the_others_go_on(detector, method, unharmed, tmp_path, monkeypatch):
    monkeypatch.setattr(detector, method, fail)
    monitor, records = watched(tmp_path)
    [errors] = monitor.metrics.detector_errors.collect()
    assert {sample.labels["detector"] for sample in errors.samples if sample.value} == {detector.name}
    affected = {detector.name, *(name for name, needed in DEPENDS_ON.items() if needed == detector.name)}
    assert reports_in(records, without=affected) == reports_in(unharmed, without=affected)


def test_being_stuck_is_unobservable_once_its_detector_has_failed(unharmed, tmp_path, monkeypatch):
    [stuck] = [detector for detector in DETECTORS if detector.name == "stuck"]
    monkeypatch.setattr(stuck, "on_step", fail)
    _, records = watched(tmp_path)
    assert any(record.stuck.observable for record in unharmed)
    assert not any(record.stuck.observable for record in records)


@pytest.mark.parametrize("name", FAMILY_DEFECTS)
def test_a_defect_that_fails_on_a_family_is_unobservable(name, unharmed, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(FAMILY_DEFECTS[name], "assess_family", fail)
    _, records = watched(tmp_path)
    assert any(record.defects[name].observable for record in unharmed)
    assert not any(record.defects[name].observable for record in records)
    assert reports_in(records, without={name}) == reports_in(unharmed, without={name})
    assert f"The detector {name} failed" in caplog.text
