"""Claude Code's tokens and cost. The streams follow what release 2.1.358 printed against a scripted model."""

import copy
import csv
import json
from itertools import permutations

import pytest

from stallwatch.batch.scanning.usage import count_days, totals
from stallwatch.monitor.sources.harnesses.claude_code.log import ClaudeCode
from tests.support.engine import events_in, records_of
from tests.support.monitor import Monitor
from tests.support.transcript import Transcript

SONNET = "claude-sonnet-4-6"


def counts(input, output):
    return {"input_tokens": input, "output_tokens": output}


def price(input, output):
    return (3 * input + 15 * output) / 1e6


def by_model(input, output):
    return {SONNET: {"inputTokens": input, "outputTokens": output, "costUSD": price(input, output)}}


def working(replies, session="root", agent=None):
    """Reply n has 1,000 + n tokens of input, and 50 of output."""
    log = Transcript(session, agent).user("Go.")
    for number in replies:
        usage = counts(1000 + number, 50)
        log.call(f"c{number}", "Bash", {"command": f"ls {number}"}, reply=f"msg_{number}", usage=usage, model=SONNET)
        log.result(f"c{number}", f"file{number}")
    return log


def printed(records):
    """The same lines as a stream has them: before their output is counted."""
    lines = copy.deepcopy(records)
    for line in lines:
        line["session_id"] = line.pop("sessionId")
        if "agentId" in line:
            line |= {"agent_id": line["agentId"], "parent_tool_use_id": f"call-{line.pop('agentId')}"}
        if line["type"] == "assistant":
            line["message"]["usage"]["output_tokens"] = 0
    return lines


def ending(own, whole, **fields):
    stated = {"usage": counts(*own), "modelUsage": by_model(*whole), "total_cost_usd": price(*whole)}
    return {"type": "result", "session_id": "root", "uuid": f"end-{whole}", **stated, **fields}


def events_of(*files):
    return [event for lines in files for event in events_in("\n".join(map(json.dumps, lines)).encode())]


def spent(*files):
    total = totals(count_days(events_of(*files)))[-1]
    assert not total.output_is_lower_bound
    return total.tokens.input, total.tokens.output, pytest.approx(total.cost_usd)


def test_a_stream_and_its_transcript_count_once_in_either_order(location):
    monitor = Monitor(location)
    for session, replies, order in (("root", range(100), 1), ("other", range(100, 200), -1)):
        transcript = working(replies, session).records  # with more replies than are remembered
        own = (100_000 + sum(replies), 5000)
        files = [transcript, [*printed(transcript), ending(own, own, session_id=session)]][::order]
        assert spent(*files) == spent(files[0]) == spent(files[1]) == (*own, price(*own))
        for file in files:
            monitor.ingest(events_of(file))
        [record] = records_of(events_of(*files))
        assert (record.steps, record.tokens.output) == (100, 5000)
        assert monitor.journal.record(session).tokens == record.tokens
    total = totals(monitor.journal.days())[-1]
    assert (total.requests, total.tokens.output, total.output_is_lower_bound) == (200, 10_000, False)


def test_the_totals_of_a_stream_make_up_for_a_transcript_that_counts_too_little():
    transcript = working([0, 1]).records
    stream = [*printed(transcript), ending((2001, 900), (2001, 900))]
    assert spent(transcript, stream) == spent(stream, transcript) == (2001, 900, price(2001, 900))


@pytest.mark.parametrize("stated", [0.001, 7])
@pytest.mark.parametrize("model", [SONNET, "ours"])
def test_the_cost_that_a_stream_states_is_believed(model, stated, location):
    transcript = json.loads(json.dumps(working([0, 1]).records).replace(SONNET, model))
    stream = [*printed(transcript), ending((2001, 100), (2001, 100), total_cost_usd=stated)]
    assert spent(stream) == spent(transcript, stream) == (2001, 100, stated)
    monitor = Monitor(location)
    monitor.ingest(events_of(stream, transcript))
    total, record = totals(monitor.journal.days())[-1], monitor.journal.record("root")
    assert (total.cost_usd, total.unpriced, record.cost_usd, record.unpriced_models) == (stated, 0, stated, [])


def test_a_stream_that_was_cut_off_gives_a_lower_bound():
    [record] = records_of(events_of(printed(working([0, 1]).records)))
    assert (record.tokens.output, record.output_is_lower_bound, record.cost_is_lower_bound) == (0, True, True)


@pytest.mark.parametrize("recent", [{}, {"model_usage_since_last_result": by_model(1002, 50)}])
def test_the_totals_of_a_resumed_run_do_not_repeat_those_of_the_run_before(recent):
    transcript = working([0, 1, 2]).records
    first = [*printed(transcript[:5]), ending((2001, 100), (2001, 100))]
    second = [*printed(transcript[5:]), ending((1002, 50), (3003, 150), **recent)]
    assert spent(second) == (1002, 50, price(1002, 50))
    for files in [[first, second], [first + second], [second, transcript], *permutations([first, second, transcript])]:
        assert spent(*files) == (3003, 150, price(3003, 150))


def test_the_request_for_a_compaction_is_known_from_the_totals_alone():
    transcript = working([0]).line("system", subtype="compact_boundary").records
    stream = [*printed(transcript), ending((1000, 50), (3000, 450), model_usage_since_last_result=by_model(3000, 450))]
    assert spent(stream) == spent(transcript, stream) == (3000, 450, price(3000, 450))


@pytest.mark.parametrize("model", [SONNET, "ours"])
def test_sub_agents_count_once_with_or_without_their_transcripts(model):
    main, short, long = working([0]).records, working([1, 2], agent="a").records, working([3, 4, 5], agent="b").records
    # A stream leaves out each sub-agent's last reply.
    stream = [*printed(main + short[:-2] + long[:-2]), ending((1000, 50), (6015, 300))]
    for files in [[stream], [main, stream], *permutations([stream, main, short, long])]:
        assert spent(*json.loads(json.dumps(files).replace(SONNET, model))) == (6015, 300, price(6015, 300))


def test_a_cost_that_is_not_given_by_model_covers_the_sub_agents_too():
    lines = working([0]).records + working([1], agent="a").records
    stream = [*printed(lines), ending((1000, 50), (0, 0), modelUsage={}, total_cost_usd=2)]
    total = totals(count_days(events_of(stream)))[-1]
    assert (total.cost_usd, total.cost_is_lower_bound, total.output_is_lower_bound) == (2, False, True)


def test_an_advisor_is_a_request_to_its_own_model_and_no_part_of_the_context():
    half = {"type": "message", **counts(1000, 10)}
    advice = {"type": "advisor_message", "model": "claude-opus-4-7", **counts(20_000, 3000)}
    usage = counts(2000, 20) | {"iterations": [half, advice, half]}
    log = Transcript().say("Asking.", reply="msg_1", model=SONNET, usage=usage)
    log.say("It agrees.", reply="msg_1", model=SONNET, usage=usage)
    assert spent(log.records) == (22_000, 3020, price(2000, 20) + (5 * 20_000 + 25 * 3000) / 1e6)
    assert [event.context for event in events_of(log.records) if event.type == "usage"] == [1000, None]
    assert records_of(events_of(log.records))[0].model == SONNET


def test_fast_mode_is_priced_for_each_reply():
    log = Transcript()
    for speed in ("fast", "standard"):
        log.say("Yes.", model="claude-opus-4-6", usage=counts(1000, 100) | {"speed": speed})
    assert spent(log.records)[2] == 7 * (5 * 1000 + 25 * 100) / 1e6


@pytest.mark.parametrize("id", ["relay", "msg_0123456789abcdef"])
@pytest.mark.parametrize("growth", [0, 10])
def test_replies_behind_a_relay_that_gives_them_one_id(id, growth):
    log = Transcript().user("Fix it.")
    for number in range(6):
        reply = {"reply": id, "model": SONNET, "usage": counts(1000 + growth * number, 50)}
        log.call(f"c{number}", "Bash", {"command": "make"}, stop_reason="tool_use", **reply)
        log.result(f"c{number}", "Exit code 2\nno rule", error=True)
    [record] = records_of(events_of(log.records))
    assert (record.tokens.output, [alert.kind for alert in record.alerts]) == (300, ["stuck"])
    fork = [line | {"sessionId": "fork"} for line in log.records]
    assert spent(log.records, fork)[1] == 300


@pytest.mark.parametrize("id", ["relay", "msg_1"])
def test_a_result_that_arrives_within_a_reply_does_not_split_it(id):
    log = Transcript().call("a", "Read", {"file_path": "a"}, reply=id).result("a", "A")
    log.call("b", "Read", {"file_path": "b"}, reply=id, output_tokens=90, stop_reason="tool_use").result("b", "B")
    assert spent(log.records)[:2] == (10, 90)


def test_lines_that_a_resumed_session_writes_again_are_no_new_replies():
    log = Transcript().user("One.").say("Yes.", stop_reason="end_turn").user("Two.").say("No.", stop_reason="end_turn")
    assert {event.reply for event in events_of(log.records * 2) if event.type == "message"} == {None, "msg-1", "msg-3"}


@pytest.mark.parametrize(
    "line",
    [
        {"type": "user", "message": {"role": "user", "parts": [{"text": "Hi."}]}},
        {"type": "system", "subtype": "ui_telemetry", "systemPayload": {}},
        {"type": "tool_result", "provenance": "tool", "message": {"role": "user", "parts": []}},
    ],
)
def test_a_line_of_qwen_code_is_not_claimed(line):
    assert not ClaudeCode.recognises({"uuid": "1", "parentUuid": None, "sessionId": "s", "cwd": "/work", **line})


def test_each_case_with_a_value_gives_it(inline, data):
    with (data / "cases/expected.csv").open() as file:
        cases = [case for case in csv.DictReader(file) if case["expect"] == "value"]
    found = {}
    for case in cases:
        command = "usage" if case["field"].startswith("usage.") else "scan"
        value = json.loads(inline(command, "--json", data / "cases" / case["file"]).stdout.splitlines()[-1])
        for name in case["field"].removeprefix("usage.").split("."):
            value = value[name]
        found[case["name"]] = value
    assert found == {case["name"]: pytest.approx(float(case["value"]), abs=1e-6) for case in cases} != {}
