import asyncio
import json
import os
import random
from datetime import timedelta

import pytest

from stallwatch.batch.scanning.usage import count_days, totals
from stallwatch.monitor.sources.readers.provider import usage_of
from stallwatch.streams import demo
from tests.support.engine import INTAKE, NOW, events_in, records_of
from tests.support.monitor import Monitor
from tests.support.transcript import LONG_AGO, Transcript, healthy


def test_one_id_for_every_reply_from_any_source(agent):
    for number in range(5):
        agent.emit("usage", reply="relay", context=100 + number, output=1)
        agent.emit("usage", reply="relay", context=100 + number, output=20).works(1)
    assert agent.session.summary().tokens.output == totals(count_days(agent.events))[-1].tokens.output == 100


def test_a_later_report_of_a_reply_still_replaces_the_first(agent):
    agent.emit("usage", reply="r", input=90, context=90, output=1).emit(
        "usage", reply="r", input=100, context=100, output=2
    ).works(1)
    assert agent.emit("usage", reply="r", input=100, context=100, output=20).session.merger.spend.so_far[0] == 120


@pytest.mark.parametrize("text_first", [True, False])
@pytest.mark.parametrize(
    ("output", "stated", "bounds"), [(3, None, (True, True)), (3, 0.5, (True, False)), (900, None, (False, False))]
)
def test_output_that_is_too_low_for_the_text_is_a_lower_bound(agent, text_first, output, stated, bounds):
    usage = {"model": "gpt-4o", "input": 10, "context": 10, "output": output, "cost_usd": stated}
    parts = [("call", {"tool": "Write", "args": {"content": "x = 1\n" * 500}}), ("usage", usage)]
    for type, fields in parts if text_first else parts[::-1]:
        agent.emit(type, reply="r", **fields)
    for figures in (agent.session.summary(), totals(count_days(agent.events))[-1]):
        assert (figures.tokens.output, figures.output_is_lower_bound, figures.cost_is_lower_bound) == (output, *bounds)


def test_a_count_that_is_corrected_is_exact(agent):
    agent.emit("usage", reply="r", output=1).emit("message", role="agent", text="word " * 100, reply="r")
    assert agent.session.summary().output_is_lower_bound
    assert not agent.emit("usage", reply="r", output=100).session.summary().output_is_lower_bound


@pytest.mark.parametrize(("output", "is_low"), [(372, True), (40_000, False)])
def test_a_count_for_the_whole_run_is_held_against_all_its_text(agent, output, is_low):
    for _ in range(20):
        agent.says("word " * 1500)
    assert agent.emit("usage", input=9000, output=output).session.summary().output_is_lower_bound == is_low


def test_people_see_which_figures_are_lower_bounds(inline):
    path = (
        Transcript().say("word " * 500, output_tokens=3, model="claude-sonnet-4-6").write(inline.folder / "low.jsonl")
    )
    for command in ("usage", "scan"):
        shown = inline(command, path).stdout
        assert "≥3 " in shown
        assert "≥$0.00" in shown
        assert "≥" not in inline(command, healthy().write(inline.folder / "exact.jsonl")).stdout


def test_a_stated_cost_of_zero_is_no_price(agent):
    assert agent.emit("usage", model="ours", input=5, cost_usd=0).session.summary().unpriced_models == ["ours"]


def test_totals_without_any_price_name_their_model(agent):
    assert agent.emit("usage", model="ours", input=5, total=True).session.summary().unpriced_models == ["ours"]


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 50}},
        {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 30, "cache_creation_tokens": 50}},
        {"input_tokens": 100, "cached_input_tokens": 30, "cache_write_input_tokens": 50},
        {"input_tokens": 20, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 50},
        {
            "prompt_tokens": 100,
            "cache_creation_input_tokens": 0,
            "prompt_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 50},
        },
    ],
)
def test_cache_writes_under_each_providers_name(usage):
    event = usage_of(usage, "r", None)
    assert (event["input"], event["cache_read"], event["cache_write"], event["context"]) == (20, 30, 50, 100)


def test_the_journal_the_records_and_usage_agree_on_any_mix_of_reports(tmp_path):
    chance = random.Random(0)
    events = []
    for number in range(600):
        draft = chance.choice(
            [
                {"type": "result"},
                {"type": "message", "role": "agent", "text": "word " * 40},
                {"type": "usage", "input": chance.randrange(9), "output": chance.randrange(40)},
                {"type": "usage", "input": chance.randrange(20), "output": chance.randrange(99), "total": True},
            ]
        )
        session = f"s{chance.randrange(30)}"
        draft |= {"model": chance.choice(["gpt-4o", "ours"]), "cost_usd": chance.choice([None, None, 0.25])}
        draft |= {"origin": chance.choice(["log", "stream", "otlp-logs"]), "reply": f"{session}-{chance.randrange(3)}"}
        time = LONG_AGO - timedelta(days=3) + timedelta(minutes=7 * number)
        events.append(
            INTAKE.admit({"v": 1, "id": str(number), "session": session, "time": time.isoformat(), **draft}, NOW)
        )
    monitor = Monitor(tmp_path / "journal.db")
    for start in range(0, len(events), 37):
        assert monitor.ingest(events[start : start + 37]) == []
    days, records = totals(monitor.journal.days()), records_of(events)
    assert days == totals(count_days(events))
    assert days[-1].tokens.output == sum(record.tokens.output or 0 for record in records)
    assert days[-1].cost_usd == pytest.approx(sum(record.cost_usd or 0 for record in records))


@pytest.mark.parametrize("file_time", [0, LONG_AGO.timestamp() - 86_400])
def test_a_log_is_dated_by_its_contents_where_its_file_is_older(inline, file_time):
    path = healthy().write(inline.folder / "log.jsonl")
    os.utime(path, (file_time, file_time))
    assert json.loads(inline("usage", "--json", path).stdout.splitlines()[0])["day"] == f"{LONG_AGO:%Y-%m-%d}"
    assert not any("seen" in json.loads(line) for line in inline("convert", path).stdout.splitlines())


def test_a_worktree_in_a_log_belongs_to_its_repository():
    log = healthy().bytes().replace(b"/home/dev/shop", b"/home/dev/shop/.worktrees/2")
    assert records_of(events_in(log))[0].tags == {"project": "shop"}


def test_the_demo_pages_but_spends_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "SECONDS_A_STEP", 0)
    monitor = Monitor(tmp_path / "journal.db", budget={"daily_usd": 0.001, "daily_tokens": 1})

    async def sink(events):
        monitor.now = events[-1].time
        return monitor.ingest(events)

    asyncio.run(demo.play(INTAKE, sink))
    monitor.pass_time(10)
    assert [session[:5] for session in monitor.paging()] == ["demo-", "demo-"]
    assert all(monitor.journal.record(session).cost_usd for session in monitor.paging())
    assert monitor.journal.days() == {}
    counters = [*monitor.metrics.usd.collect(), *monitor.metrics.tokens.collect()]
    assert {sample.value for counter in counters for sample in counter.samples if sample.name.endswith("total")} == {0}
