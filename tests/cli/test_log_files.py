"""Logs that are packed, lie in several files, or cannot be read, through the commands."""

import json
import os
from datetime import UTC, datetime

import pytest

from stallwatch.streams.logs.packing import ALWAYS_UNPACKED, zstd
from tests.monitor.test_codex import THREAD, Rollout
from tests.monitor.test_otlp import request, span
from tests.support.product import TOKEN, eventually, only_sentence
from tests.support.runs import lines, openhands_events, sdk_events
from tests.support.trajectory import document, trajectory, turn
from tests.support.transcript import healthy
from tests.support.unread import UNREAD_LOGS


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    return folder


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


def rollout(steps):
    log = Rollout().turn()
    for number in range(1, steps + 1):
        log.run(f"cat {number}.py", f"text {number}").tokens(1000 * number, 1000)
    return lines(*log.records)


@pytest.mark.parametrize(
    "pack",
    [
        zstd.compress,
        lambda log: zstd.compress(log[:99]) + zstd.compress(log[99:]),
        lambda log: b"\x50\x2a\x4d\x18\x01\0\0\0?" + zstd.compress(log),
    ],
    ids=["one frame", "two frames", "a skippable frame"],
)
def test_a_zstd_rollout_reads_like_the_plain_one(cli, logs, pack):
    plain = cli.lines("usage", "--json", write(logs / "a.jsonl", rollout(3)))
    assert cli.lines("usage", "--json", write(logs / "b", pack(rollout(3)))) == plain


def test_damaged_zstd_and_zstd_that_unpacks_to_too_much_are_named(cli, logs):
    cut = cli("scan", write(logs / "cut.jsonl.zst", zstd.compress(rollout(3))[:-9]))
    assert "cut.jsonl.zst: the zstd data is damaged." in only_sentence(cut)
    padded = zstd.compress(rollout(1) + b" " * 2 * ALWAYS_UNPACKED)
    assert "more than 200 times its size" in cli("scan", write(logs / "large.zst", padded)).stderr


def test_copies_of_a_rollout_are_one_run(cli, logs):
    write(logs / "archived_sessions/r.jsonl.zst", zstd.compress(rollout(2)))
    write(logs / "sessions/r.jsonl", rollout(3))
    [record] = cli.lines("scan", "--json", logs)
    assert (record["steps"], record["tokens"]["output"]) == (3, 30)


def test_a_followed_rollout_that_is_packed_and_archived_counts_once(start, logs, tmp_path):
    plain = write(logs / "sessions/r.jsonl", rollout(2))
    watch = start("watch", logs, "--data", tmp_path / "data")
    eventually(lambda: (watch.record(THREAD) or {}).get("steps") == 2)
    plain.unlink()
    packed = write(logs / "archived_sessions/r.jsonl.zst", zstd.compress(rollout(3)))
    eventually(lambda: watch.record(THREAD)["tokens"]["output"] == 30)
    with packed.open("ab") as file:
        file.write(zstd.compress(rollout(4).removeprefix(rollout(3))))
    eventually(lambda: watch.record(THREAD)["tokens"]["output"] == 40)
    assert watch.record(THREAD)["steps"] == 4


def test_an_unread_log_is_an_error_by_itself_and_is_named_in_a_folder(cli, logs):
    qwen = write(logs / "chat.jsonl", UNREAD_LOGS[0][1])
    assert "chat.jsonl: it is a log of a fork of Cline" in only_sentence(cli("scan", qwen))
    write(logs / "healthy.jsonl", healthy().bytes())
    run = cli("scan", "--json", logs)
    assert (run.returncode, len(run.stdout.splitlines())) == (0, 1)
    assert "chat.jsonl: it is a log of a fork of Cline" in run.stderr


def test_an_unread_log_in_a_followed_folder_is_named(start, logs, tmp_path):
    write(logs / "chat.jsonl", UNREAD_LOGS[0][1])
    watch = start("watch", logs, "--data", tmp_path / "data")
    eventually(lambda: "chat.jsonl: it is a log of a fork of Cline" in watch.log.read_text())
    assert watch.http.get("/v1/sessions").json()["sessions"] == []


def test_the_old_event_files_of_openhands_are_one_session(cli, logs):
    events = openhands_events(*(f"cat {number}" for number in range(7)))
    for number, event in enumerate(events):
        write(logs / f"c/events/{number}.json", json.dumps(event).encode())
    write(logs / "c/event_cache/0-10.json", json.dumps(events[:10]).encode())
    [record] = cli.lines("scan", "--json", logs)
    [listed] = cli.lines("scan", "--json", write(logs / "list.json", document(events)))
    assert (record["session"], record["steps"]) == (listed["session"], listed["steps"])


def test_claude_codes_stream_is_one_run_with_its_transcript(cli, logs):
    transcript = healthy().bytes()
    write(logs / "a-stream.jsonl", transcript.replace(b'"sessionId"', b'"session_id"'))
    [alone] = cli.lines("scan", "--json", write(logs / "transcript.jsonl", transcript))
    [record] = cli.lines("scan", "--json", logs)
    assert record["steps"] == alone["steps"]


def test_atif_runs_with_one_id_are_apart_but_continuations_and_copies_are_not(cli, start, logs, tmp_path):
    copied = turn("ls") | {"is_copied_context": True}
    for folder, steps in (("a", 2), ("b", 3), ("c", 4)):
        run = trajectory(turn("ls"), *(turn(f"cat {folder}{number}") for number in range(steps - 1)))
        write(logs / folder / "trajectory.json", document(run))
    write(logs / "b/trajectory.cont-1.json", document(trajectory(copied, *(turn(f"cat {n}") for n in range(4)))))
    steps = {record["session"]: record["steps"] for record in cli.lines("scan", "--json", logs)}
    assert (steps["run-1"], sorted(steps.values())) == (2, [2, 4, 7])
    assert cli.lines("usage", "--json", logs)[-1]["tokens"]["output"] == 130

    watch = start("watch", "--data", tmp_path / "data")
    copy = write(tmp_path / "copy.json", (logs / "a/trajectory.json").read_bytes())
    for path in (logs / "a", logs / "b/trajectory.cont-1.json", logs / "c", logs / "b", copy, logs):
        cli.ok("send", path, "--to", watch.url, STALLWATCH_TOKEN=TOKEN)
    assert {one["session"]: one["steps"] for one in watch.http.get("/v1/sessions").json()["sessions"]} == steps


def timeless(event):
    return json.dumps({name: value for name, value in event.items() if name != "timestamp"}).encode()


CONTAINERS_WITHOUT_TIMES = {
    "ATIF": {
        "trajectory.json": document(trajectory(turn("ls"))),
        "trajectory.cont-1.json": document(trajectory(turn("ls") | {"is_copied_context": True}, turn("make"))),
    },
    "OpenHands": {f"events/{event['id']}.json": timeless(event) for event in openhands_events("ls")},
    "OpenHands SDK": {f"events/event-{n}-a.json": timeless(event) for n, event in enumerate(sdk_events("ls"))},
}


@pytest.mark.parametrize("files", CONTAINERS_WITHOUT_TIMES.values(), ids=CONTAINERS_WITHOUT_TIMES)
def test_a_container_without_times_is_as_old_as_the_last_change_of_its_files(cli, logs, files):
    for day, (name, content) in enumerate(files.items(), 1):
        written = datetime(2024, 5, day, tzinfo=UTC)
        os.utime(write(logs / name, content), (written.timestamp(), written.timestamp()))
    assert max(datetime.fromisoformat(event["seen"]) for event in cli.lines("convert", logs)) == written


def test_the_sender_and_the_operator_are_told_of_telemetry_that_is_not_read(start, tmp_path):
    watch = start("watch", "--data", tmp_path / "data")
    _, body = request([span("bash", 1, 2, {"langsmith.span.kind": "tool"})])
    for _ in range(2):
        reply = watch.http.post("/v1/traces", content=body, headers={"Content-Type": "application/json"})
        assert "LangSmith" in reply.json()["partialSuccess"]["errorMessage"]
    assert watch.log.read_text().count("Telemetry of LangSmith is not read") == 1
