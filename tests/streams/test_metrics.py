import pytest
from prometheus_client.parser import text_string_to_metric_families

from stallwatch.monitor.detectors.config import Budget, Team
from stallwatch.streams.metrics import fleet
from stallwatch.streams.metrics.fleet import FleetCollector
from stallwatch.streams.store.census.tallies import HOLD, RECENT
from tests.support.engine import IDLE, INTAKE, events_in
from tests.support.transcript import healthy, stuck

TOKENS_A_STEP = 130


def samples(monitor, name, budget=None):
    families = FleetCollector(
        monitor.journal, {None: Team(tags={}, budget=budget or Budget())}, monitor.now.timestamp
    ).collect()
    return [sample for family in families for sample in family.samples if name in (None, sample.name[11:])]


def gauge(monitor, name, *by, budget=None):
    """What is not 0, summed by these labels."""
    sums = {}
    for sample in samples(monitor, name, budget):
        key = " ".join(sample.labels[label] for label in by)
        sums[key] = sums.get(key, 0) + sample.value
    return {key: value for key, value in sums.items() if value}


def spent(monitor, unit):
    [family] = [
        f for f in text_string_to_metric_families(monitor.metrics.text().decode()) if f.name.endswith(f"spend_{unit}")
    ]
    return {sample.labels["phase"]: sample.value for sample in family.samples}


def told(monitor, session, id, **fields):
    return INTAKE.admit({"v": 1, "id": id, "session": session, **fields}, monitor.now)


def under(monitor, config, log):
    events = events_in(log.bytes())
    return [*events, told(monitor, events[0].session, "config", type="session", config=config)]


def test_sessions_are_counted_while_they_live_and_their_defects_for_an_hour(monitor):
    monitor.ingest([*under(monitor, "new", stuck().loop(8)), *under(monitor, "old", healthy())])
    assert gauge(monitor, "sessions", "config", "state", "band") == {"new running error": 1, "old waiting none": 1}
    assert gauge(monitor, "alerting_sessions", "config", "kind") == {"new stuck": 1}
    defects = gauge(monitor, "defect_sessions", "config", "defect", "band")
    records = {"new": monitor.journal.record("stuck-1"), "old": monitor.journal.record("healthy-1")}
    assert set(defects) == {
        f"{c} {name} {d.band}" for c, r in records.items() for name, d in r.defects.items() if d.observable
    }
    assert gauge(monitor, "score_points", "config", "score")["old pb"] == records["old"].pb
    monitor.pass_time(IDLE)
    assert gauge(monitor, "sessions") == gauge(monitor, "alerting_sessions") == gauge(monitor, "session_alert") == {}
    assert gauge(monitor, "defect_sessions")
    monitor.pass_time(RECENT)
    assert gauge(monitor, "defect_sessions") == {}


def test_a_session_of_which_nothing_is_known_is_not_healthy(monitor):
    monitor.ingest([told(monitor, "s", "1", type="session", time=monitor.now.isoformat())])
    assert gauge(monitor, "sessions", "config", "band") == {"(none) unknown": 1}


def test_a_session_s_series_outlasts_a_quick_recovery_and_then_goes(monitor):
    monitor.ingest(events_in(stuck().user("Stop that.").bytes()))
    monitor.pass_time(HOLD - 1)
    assert gauge(monitor, "session_alert", "session") == {"stuck-1": 1}
    monitor.pass_time(2)
    assert gauge(monitor, "session_alert") == gauge(monitor, "alerting_sessions") == {}


def test_series_stay_bounded_whatever_agents_send(open_monitor, monkeypatch):
    monkeypatch.setattr(fleet, "MAX_ALERTS_OF_A_KIND", 3)
    monitor = open_monitor(budget={"steps": 2})
    monitor.ingest([e for n in range(2) for e in under(monitor, "usual", stuck(f"usual-{n}"))])
    seen = []
    for wave in range(2):
        names = [f"{wave}-{n}\n{'x' * 200}" for n in range(22)]
        monitor.ingest([e for name in names for e in under(monitor, name, stuck(name))])
        seen.append({(s.name, *s.labels.values()) for s in samples(monitor, None) if "session" not in s.labels})
        assert gauge(monitor, "session_alert", "kind") == {"stuck": 3, "budget": 3}
    assert seen[0] == seen[1]
    assert gauge(monitor, "alerting_sessions", "config", "kind")["(other) stuck"] == 44
    assert gauge(monitor, "sessions", "config") == {"usual": 2, "(other)": 44}


def test_spend_is_counted_once_and_as_stuck_from_the_alert_until_it_resolves(monitor):
    events = events_in(stuck().loop(2).user("Install it.").work(2).bytes())
    monitor.ingest(events[:12])
    monitor.pipeline.forget()
    monitor.ingest(events)
    assert spent(monitor, "tokens") == {"working": (7 + 2) * TOKENS_A_STEP, "stuck": 3 * TOKENS_A_STEP}


def test_an_old_log_is_no_spend_now(monitor):
    monitor.pass_time(600)
    monitor.ingest(events_in(stuck().bytes()))
    assert spent(monitor, "tokens") == {"working": 0, "stuck": 0}


def test_requests_that_a_better_source_repeats_are_spent_once(monitor):
    for origin, requests in (("otlp-logs", 2), ("log", 3)):
        monitor.ingest(
            [
                told(monitor, "s", f"{origin}{n}", type="usage", origin=origin, cost_usd=2, input=5)
                for n in range(requests)
            ]
        )
    assert spent(monitor, "usd") == {"working": 6, "stuck": 0}
    assert gauge(monitor, "today_usd") == {"": 6}
    used = gauge(monitor, "budget_used_ratio", "budget", budget=Budget(daily_usd=8, daily_tokens=150))
    assert used == pytest.approx({"daily_usd": 0.75, "daily_tokens": 0.1})
    monitor.pass_time(86400)
    assert gauge(monitor, "today_usd") == {}
