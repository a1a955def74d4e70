from stallwatch.batch.scanning.triage import objections, worst_first
from tests.support.records import record


def test_alerts_come_before_bands_and_bands_before_pb():
    records = [
        record("unknown"),
        record("good", pb=0.9),
        record("poor", pb=0.4),
        record("warnings", {"dead_step": 0.6, "weak_tool": 0.6}, pb=0.8),
        record("error", {"dead_step": 0.9}, pb=0.85),
        record("resolved", alert="resolved", pb=0.9),
        record("open", alert="open", pb=0.95),
    ]
    assert [r.session for r in worst_first(records)] == [
        "open",
        "resolved",
        "error",
        "warnings",
        "poor",
        "good",
        "unknown",
    ]


def test_the_gate_tests_bands_and_takes_any_alert_for_an_error():
    banded = record("s", {"dead_step": 0.55, "long_chain": 0.54, "weak_tool": 0.9})
    assert objections(banded, "error") == ["weak_tool error (risk 0.90)"]
    assert objections(banded, "warning") == ["weak_tool error (risk 0.90)", "dead_step warning (risk 0.55)"]
    assert objections(record("s", alert="resolved"), "error") == ["stuck alert at step 7"]
    assert objections(record("s", pb=0.1), "warning") == []
