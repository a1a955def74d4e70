"""One run that is reported by several origins."""

import gzip
import itertools
import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.monitor.session import steps_of
from stallwatch.monitor.sources.hooks import hook_events
from stallwatch.monitor.sources.otlp import otlp_events
from stallwatch.streams.logs.files import Logs
from stallwatch.streams.logs.manifest import Manifest
from tests.support.engine import INTAKE, NOW, records_of

START = NOW - timedelta(minutes=20)
RUN = ["ls", "cat a.py", *["make"] * 5]


def report(origin, commands, ids=True, outputs=True, skip=(), delay=0.0):
    """The run as one origin tells it, a step a second."""
    drafts = [(0, {"type": "message", "role": "user", "text": "Build it."})]
    for number, command in enumerate(commands, 1):
        call = {"tool": "Bash", "args": {"command": command}}
        link = {"call_id": f"call-{number}"} if ids else call
        result = {"output": f"{command} says no"} if outputs else {}
        if origin == "log":
            drafts.append((number, {"type": "message", "role": "agent", "text": "Next step."}))
        if number not in skip:
            drafts += [(number, {"type": "call", **call, **link}), (number + 0.5, {"type": "result", **link, **result})]
        if origin != "hook":
            drafts.append((number + 0.5, {"type": "usage", "reply": f"{origin}{number}", "input": 10 + len(origin)}))
    drafts.append((len(commands) + 1, {"type": "end" if origin == "hook" else "wait"}))
    envelope = {"v": 1, "session": "s", "origin": origin}
    return [
        INTAKE.admit({**envelope, **draft, "id": f"{origin}{n}", "time": START + timedelta(seconds=at + delay)}, NOW)
        for n, (at, draft) in enumerate(drafts)
    ]


def shuffled_together(chance, *reports):
    """Each keeps its own order, and may run far ahead of the others."""
    left, events = [list(report) for report in reports], []
    while left := [report for report in left if report]:
        report, count = chance.choice(left), chance.choice([1, 2, 3, 50])
        events += report[:count]
        del report[:count]
    return events


@given(st.randoms(use_true_random=False), st.booleans())
def test_in_any_order_each_step_and_token_counts_once(chance, ids):
    hook, otlp = report("hook", RUN, ids=ids, delay=0.1), report("otlp-logs", RUN, ids=ids, delay=0.05)
    events = shuffled_together(chance, report("log", RUN), hook, otlp)
    [record] = records_of(events)
    assert (record.steps, record.tokens.input, record.state) == (7, 7 * 13, "ended")
    assert [(alert.step, alert.resolved_step) for alert in record.alerts] == [(7, None)]
    assert [step.result.headline for step in steps_of(events)] == [f"{command} says no" for command in RUN]


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_the_log_adds_the_steps_that_hooks_miss(ids, seed):
    hook = report("hook", RUN, ids=ids, skip={2, 4})
    events = shuffled_together(random.Random(seed), report("log", RUN), hook)
    assert sorted(step.summary for step in steps_of(events)) == sorted(RUN)


@pytest.mark.parametrize("order", [("hook", "log"), ("log", "hook")])
def test_a_second_report_that_comes_after_a_long_run_is_over_adds_no_steps(order):
    run = [f"echo {number}" for number in range(700)]
    [record] = records_of([event for origin in order for event in report(origin, run, delay=0.1 * (origin == "hook"))])
    assert record.steps == 700


def test_hooks_that_are_connected_late_in_a_long_run_add_their_new_steps():
    run = [f"echo {number}" for number in range(700)]
    [record] = records_of(report("log", run[:690]) + report("hook", run, skip=range(691)))
    assert record.steps == 700


def test_a_result_without_output_waits_for_a_richer_one():
    log, otlp = report("log", ["ls"]), report("otlp-logs", ["ls"], outputs=False)
    assert [step.result.headline for step in steps_of([*log[:3], *otlp, *log[3:]])] == ["ls says no"]


@pytest.mark.parametrize("harness", [None, "gemini-cli", "claude-code", "qoder"])
def test_hook_calls_without_ids_inside_a_delegation_are_the_sub_agent_s(agent, harness):
    agent.emit("session", origin="hook", harness=harness)
    spawn, read = {"tool": "invoke_agent", "args": {"prompt": "Look."}}, {"tool": "read_file", "args": {"path": "a"}}
    for type, call in [("call", spawn), ("call", read), ("result", read), ("result", spawn), ("call", read)]:
        agent.emit(type, origin="hook", **call)
    assert (agent.session.summary().steps, [step.tool for step in agent.steps]) == (2, ["invoke_agent"])


def test_hooks_that_do_not_nest_keep_the_calls_beside_a_delegation(agent):
    agent.emit("session", origin="hook", harness="codex")
    for tool in ("spawn_agent", "read_file"):
        agent.emit("call", origin="hook", tool=tool, args={})
    assert agent.session.summary().steps == 2


@pytest.mark.parametrize("harness", ["claude-code", "codex", "codex/code-mode", "gemini-cli", "opencode"])
def test_a_captured_run_is_one_session_with_each_step_once_in_any_order(harness, data):
    folder, now = data / "captures" / harness, datetime.now(UTC)
    payloads = map(json.loads, (folder / "hooks.jsonl").read_text().splitlines())
    reports = [[d for n, p in enumerate(payloads) for d in hook_events(harness.split("/")[0], p, now, str(n))]]
    for file in folder.glob("otlp-*.jsonl.gz"):
        signal, bodies = file.name[5:].split(".")[0], gzip.decompress(file.read_bytes()).splitlines()
        reports.append([draft for body in bodies for draft in otlp_events(signal, body, protobuf=False)[0]])
    reports = [[INTAKE.admit(draft, now) for draft in report] for report in reports]
    reports.append([event for batch in Logs([folder / "log"], INTAKE, Manifest(), print).batches() for event in batch])
    [alone] = records_of(reports[-1])
    orders = [list(itertools.chain(*order)) for order in itertools.permutations(reports)]
    for events in orders + [shuffled_together(random.Random(seed), *reports) for seed in range(30)]:
        [record] = records_of(events)
        assert (record.session, record.steps, record.tokens) == (alone.session, 9, alone.tokens)
        assert [(alert.step, alert.resolved_step) for alert in record.alerts] == [(9, None)]
        assert record.cost_usd is not None or harness != "claude-code"  # its model has no list price
