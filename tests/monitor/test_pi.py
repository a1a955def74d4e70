"""Pi and OpenClaw."""

import json
import sqlite3
from contextlib import closing

import pytest

from stallwatch.monitor.session import steps_of
from stallwatch.streams.logs.containers import container_of
from stallwatch.streams.logs.packing import zstd
from tests.support.engine import events_in, read, records_of
from tests.support.runs import lines

TIME = "2026-05-31T23:50:00Z"
HEADER = {"type": "session", "version": 3, "id": "s", "timestamp": TIME, "cwd": "/srv/shop"}
USAGE = {"input": 100, "output": 10, "cacheRead": 900, "cacheWrite": 0, "cost": {"total": 0.5}}


def entries(*items, prefix="e"):
    """An item is an entry, or else a message."""
    wrapped = (
        item if "type" in item else {"type": "message", "message": {"timestamp": 1780271400000 + number, **item}}
        for number, item in enumerate(items)
    )
    return [
        {"id": f"{prefix}{number}", "parentId": None, "timestamp": TIME, **one} for number, one in enumerate(wrapped)
    ]


def reply(*calls, **more):
    content = [{"type": "toolCall", "id": id, "name": tool, "arguments": args} for id, tool, args in calls]
    return {
        "role": "assistant",
        "model": "gpt-5.5",
        "usage": USAGE,
        "content": content,
        "stopReason": "toolUse",
        **more,
    }


def result(id, tool, text, **more):
    return {
        "role": "toolResult",
        "toolCallId": id,
        "toolName": tool,
        "content": [{"type": "text", "text": text}],
        **more,
    }


WORK = [{"role": "user", "content": "Build it."}, reply(("a", "bash", {"command": "make"})), result("a", "bash", "ok")]


@pytest.mark.parametrize(
    ("answer", "output", "status"),
    [
        (result("a", "bash", "no rule\n\nCommand exited with code 2", isError=True), "no rule", "error"),
        (result("a", "bash", "(no output)", isError=False), "", "ok"),
        (
            result("a", "bash", "log: Command exited with code 2", isError=False),
            "log: Command exited with code 2",
            "ok",
        ),
        (result("a", "bash", "half\n\nCommand aborted", isError=True), "half\n\nCommand aborted", "cancelled"),
        (
            result("a", "exec", "x\n\n(Command exited with code 1)\n[stallwatch] Hm.", details={"exitCode": 1}),
            "x",
            "error",
        ),
        (result("a", "edit", "{…}", details={"status": "error", "error": "Not found."}), "Not found.", "error"),
        (result("a", "exec", "No.", details={"status": "blocked"}, isError=True), "No.", "blocked"),
    ],
)
def test_a_result_loses_its_wrappers(answer, output, status):
    [step] = steps_of(events_in(lines(HEADER, *entries(reply(("a", answer["toolName"], {})), answer))))
    assert (step.output, step.result.status) == (output, status)


def test_the_printed_output_and_a_rewritten_branch_add_nothing_to_the_log():
    written = entries(*WORK)
    printed = [
        {"type": kind, "message": one["message"]} for one in written for kind in ("message_start", "message_end")
    ]
    events = events_in(lines(HEADER, *written, *entries(*WORK, prefix="copy"))) + events_in(lines(HEADER, *printed))
    [record] = records_of(events)
    assert (record.harness, record.steps, record.cost_usd, record.tokens.cache_read) == ("pi", 1, 0.5, 900)


def test_a_branch_that_was_left_keeps_its_steps():
    again = [reply(("b", "bash", {"command": "ninja"})), result("b", "bash", "ok")]
    [record] = records_of(events_in(lines(HEADER, *entries(*WORK, {"type": "branch_summary", "summary": "x"}, *again))))
    assert record.steps == 2


def test_requests_that_are_no_replies_cost_money_and_are_no_loop():
    warming = [
        {"type": "usage", "kind": "cache_warm", "usage": USAGE, "timestamp": 1780271500000 + n} for n in range(12)
    ]
    compaction = {
        "type": "compaction",
        "summary": "So far.",
        "firstKeptEntryId": "e1",
        "tokensBefore": 5,
        "usage": USAGE,
    }
    events = events_in(lines(HEADER, *entries(*WORK, *warming, compaction, {"type": "context_edit", "targetId": "e2"})))
    [record] = records_of(events)
    assert (record.cost_usd, record.alerts) == (7, [])
    assert [event.cleared for event in events if event.type == "compaction"] == [None, ["a"]]


def test_a_reply_that_was_broken_off_runs_no_call():
    aborted = reply(("a", "bash", {"command": "ma"}), stopReason="aborted")
    refused = reply(stopReason="error", errorMessage="429 Too many requests", usage={"input": 0, "output": 0})
    events = events_in(lines(HEADER, *entries(aborted, refused)))
    assert [event.type for event in events[2:]] == ["call", "result", "interruption", "message", "wait"]
    assert (events[3].status, events[-1].blocked_by) == ("cancelled", "api_error")


def test_openclaw_is_known_by_its_folder_or_its_marks_and_its_copy_for_the_chat_is_no_reply():
    mirror = reply(model="delivery-mirror", stopReason="stop")
    by_folder, _ = read(lines(HEADER, *entries(*WORK, mirror)), source="/h/.openclaw/agents/main/sessions/s.jsonl")
    by_mark = events_in(lines(HEADER, *entries({"type": "custom", "customType": "model-snapshot"}, *WORK)))
    assert [(r.harness, r.cost_usd) for r in records_of(by_folder) + records_of(by_mark)] == [("openclaw", 0.5)] * 2


def test_the_database_is_followed_with_its_packed_entries_and_subagents(tmp_path, cli):
    file = tmp_path / "openclaw-agent.sqlite"

    def store(session, start, *stored):
        for seq, entry in enumerate(stored, start):
            text = json.dumps(entry)
            columns = (None, zstd.compress(text.encode())) if seq == 2 else (text, None)
            database.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?, ?)", (session, seq, seq, *columns))
        database.commit()

    with closing(sqlite3.connect(file)) as database:
        database.executescript("""
            CREATE TABLE transcript_events (session_id, seq, created_at, event_json, event_zstd);
            CREATE TABLE session_windows (session_id, session_key, spawned_by, created_at);
            INSERT INTO session_windows VALUES ('old', 'main', NULL, 0),
                ('s', 'main', NULL, 1), ('sub', 'x', 'main', 2);
        """)
        store("s", 0, HEADER, *entries(*WORK[:2]))
        kind, path = container_of(file)
        container = kind(path)
        assert len(list(container.new_records())) == 3
        assert list(container.new_records()) == []
        store("s", 3, entries(*WORK)[2])
        assert [record["type"] for record in container.new_records()] == ["session", "message"]
        store("sub", 0, HEADER | {"id": "sub"}, *entries(*WORK))
    found = [(r["session"], r["parent"], r["harness"], r["steps"]) for r in cli.lines("scan", "--json", file)]
    assert found == [("s", None, "openclaw", 1), ("sub", "s", "openclaw", 1)]
