"""Budgets, as the monitor and `scan` check them."""

import json

import pytest

from tests.support.engine import Agent, events_in
from tests.support.monitor import Monitor
from tests.support.transcript import Transcript, healthy

DAY = "fleet-2026-01-05"


def costing(session, agent=None, model="claude-sonnet-4-6"):
    """One step, 200,000 tokens and $3."""
    usage = {"input_tokens": 10, "output_tokens": 200_000}
    log = Transcript(session, agent).user("Go.")
    return log.call("c", "Bash", {"command": "ls"}, reply=f"{session}-{agent}-1", model=model, usage=usage).result(
        "c", "a"
    )


def gate(inline, logs, budget, status):
    for number, log in enumerate(logs):
        log.write(inline.folder / f"logs/{number}.jsonl")
    return inline("scan", "logs", "--json", "--fail-on", "error", status=status, STALLWATCH_BUDGET=json.dumps(budget))


def alerts_in(records):
    return {(record["session"], alert["id"], alert["pattern"]) for record in records for alert in record["alerts"]}


@pytest.mark.parametrize(
    ("budget", "logs", "expected"),
    [
        ({"usd": 5}, [costing("a"), costing("a", "sub")], {("a", "usd")}),
        ({"usd": 1}, [costing("a"), costing("a", "sub")], {("a", "usd")}),
        ({"steps": 1, "tokens": 300_000}, [costing("a"), costing("a", "sub")], {("a", "steps"), ("a", "tokens")}),
        ({"usd": 5}, [costing("a", "one"), costing("a", "two")], {("a", "usd")}),
        ({"usd": 5}, [costing("a"), costing("b")], set()),
        ({"daily_usd": 5}, [costing("a"), costing("b")], {(DAY, "daily_usd")}),
        ({"daily_tokens": 300_000}, [costing("a"), costing("b")], {(DAY, "daily_tokens")}),
        ({"daily_usd": 5}, [costing("a"), costing("a")], set()),
        ({"usd": 5}, [costing("a", model="ours")], {("a", "unpriced")}),
        ({"usd": 5}, [costing("a"), costing("a", "sub", model="ours")], {("a", "unpriced")}),
        ({"daily_usd": 5}, [costing("a", model="ours")], {(DAY, "unpriced")}),
        ({"tokens": 5e6}, [costing("a", model="ours")], set()),
    ],
)
def test_scan_raises_the_budget_alerts_that_the_monitor_does(inline, tmp_path, budget, logs, expected):
    scanned = alerts_in(map(json.loads, gate(inline, logs, budget, status=1 if expected else 0).stdout.splitlines()))
    assert {(session, pattern) for session, _, pattern in scanned} == expected
    monitor = Monitor(tmp_path / "live.db", budget=budget)
    for log in logs:
        monitor.ingest(events_in(log.bytes()))
    monitor.pass_time(10)
    assert alerts_in(monitor.journal.record(id).model_dump() for id in monitor.journal.ids("", 10)) == scanned
    assert set(monitor.paging()) == {session for session, _ in expected}


def test_a_price_of_ones_own_lets_the_budget_be_checked_even_if_it_is_zero(inline):
    path = healthy().write(inline.folder / "log.jsonl")
    prices = json.dumps({"claude-test": {"input": 0, "output": 0}})
    inline("scan", path, "--fail-on", "error", STALLWATCH_BUDGET__USD="5", STALLWATCH_PRICES=prices)
    refusal = inline("scan", path, "--fail-on", "error", STALLWATCH_BUDGET__USD="5", status=1)
    assert "no price is known for claude-test" in " ".join(refusal.stdout.split())


def test_the_alert_resolves_while_a_stated_cost_covers_the_requests():
    agent = Agent(budget={"usd": 5})
    assert agent.emit("usage", model="ours", input=10).episodes == [(0, None)]
    assert agent.emit("usage", input=10, cost_usd=1, total=True).episodes == [(0, 0)]
    assert agent.emit("usage", model="ours", input=10).episodes == [(0, None)]


def test_a_run_that_states_its_cost_at_the_end_passes(inline):
    log = costing("a", model="ours").line("result", usage={"input_tokens": 10}, total_cost_usd=1)
    gate(inline, [log], {"usd": 5}, status=0)


@pytest.mark.parametrize(("budget", "status"), [({"usd": 5}, 2), ({"daily_tokens": 5}, 2), ({"steps": 5}, 0)])
def test_a_gate_cannot_judge_a_log_without_tokens(inline, budget, status):
    log = Transcript().call("c", "Bash", {"command": "ls"}, usage=None).result("c", "a")
    assert ("cannot be checked" in gate(inline, [log], budget, status).stderr) == bool(status)
