"""No real Qoder log was to be had. These follow the source of qodercli 1.1.52 and the types of its SDK."""

import json

import pytest

from stallwatch.monitor.sources.harnesses.qoder.log import Qoder
from tests.support.engine import events_in, read, records_of
from tests.support.transcript import LONG_AGO, Transcript, stuck


def transcript(*opening):
    log = Transcript("q1")
    log.records += [{"sessionId": "q1", **record} for record in opening]
    log.records += [
        {"type": "workspace-directories", "sessionId": "q1", "directories": ["/home/dev/shop"]},
        {"type": "runtime-config", "sessionId": "q1", "model": "auto", "contextWindow": 200_000, "timestamp": 1},
    ]
    log.user("Fix the build.", humanInput={"text": "Fix the build."})
    log.call("c", "Bash", {"command": "make"}, usage={"input_tokens": 0, "output_tokens": 0})
    log.result("c", "Exit code 2\nno rule", error=True)
    log.records.append({"type": "active-leaf", "sessionId": "q1", "leafUuid": "line-4", "timestamp": 2})
    return log


@pytest.mark.parametrize("opening", [[], [{"type": "last-prompt", "lastPrompt": "Fix the build."}]])
def test_a_transcript(opening):
    events = events_in(transcript(*opening).bytes())
    [record] = records_of(events)
    assert (record.session, record.config, record.steps, record.tags) == ("q1", "qoder/auto", 1, {"project": "shop"})
    assert record.started > LONG_AGO
    assert (record.tokens.input, record.tokens.output) == (None, None)
    assert (events[-1].exit_code, events[-1].output) == (2, "no rule")
    assert 200_000 in [event.context_window for event in events if event.type == "session"]


def test_a_mark_that_comes_late_corrects_the_harness():
    log = Transcript("q1", agent="a1").user("List files.").run("ls")
    log.records[1]["requestTokenAnchor"] = {}
    assert [(r.session, r.harness) for r in records_of(events_in(log.bytes()))] == [("q1:a1", "qoder")]


@pytest.mark.parametrize(("folder", "harness"), [(".qoder", "qoder"), (".claude", "claude-code")])
def test_a_sub_agent_without_a_mark_is_known_by_its_folder(folder, harness):
    source = f"/home/dev/{folder}/projects/-home-dev-qoder/q1/subagents/agent-a1.jsonl"
    events, _ = read(Transcript("q1", agent="a1").run("ls").bytes(), source=source)
    assert records_of(events)[0].harness == harness


def test_a_stream_tells_why_a_tool_did_not_run():
    log = Transcript().line("system", subtype="init", qodercli_version="1.1.52").call("c", "Write", {})
    log.result("c", "No.", error=True, tool_result_meta=[{"id": "c", "non_execution_kind": "permission-rule"}])
    for record in log.records:
        record["session_id"] = record.pop("sessionId")
        del record["version"]
    facts, *_, result = events_in(log.bytes())
    assert (facts.harness, facts.harness_version, result.status) == ("qoder", "1.1.52", "blocked")


def test_talk_of_qoder_in_a_claude_code_log_is_no_mark():
    log = stuck().run("cat q.jsonl", transcript().bytes().decode())
    assert records_of(events_in(log.bytes()))[0].harness == "claude-code"


def test_no_line_of_a_real_claude_code_log_is_claimed(data):
    files = [*data.glob("samples/claude-code/**/*.jsonl"), *data.glob("captures/claude-code/**/log/**/*.jsonl")]
    lines = [line for file in files for line in file.read_bytes().decode().split("\n") if line]
    assert len(lines) > 1000
    assert not any(Qoder.recognises(json.JSONDecoder().raw_decode(line)[0]) for line in lines)
