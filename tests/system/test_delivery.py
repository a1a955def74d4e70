"""What holds on one machine and through Kafka alike."""

import json
import threading
import time

import httpx
import pytest

from tests.support.product import eventually, only_sentence
from tests.support.transcript import Transcript, healthy


def test_sending_gives_the_records_of_scan_and_sending_again_changes_nothing(cli, deployment, logs):
    expected = cli.scan(logs)
    sent = len(cli.lines("convert", logs))
    for rounds in (1, 2):
        cli.ok("send", logs, "--to", deployment.front.url)
        counters = ("stallwatch_events_stored_total", "stallwatch_events_duplicate_total")
        eventually(lambda: sum(map(deployment.engine.metric, counters)) == rounds * sent)
        deployment.front.reaches(expected)
    assert deployment.engine.metric("stallwatch_events_duplicate_total") >= sent
    assert len(deployment.front.http.get("/v1/sessions").json()["sessions"]) == len(expected)
    assert deployment.engine.metric("stallwatch_session_alert") == 0  # the logs are old


JOBS = ("build", "parser", "cache", "login page", "installer", "index", "importer", "scheduler")


def test_kill_9_in_mid_stream_loses_no_acknowledged_event_and_repeats_no_alert(cli, deployment, tmp_path):
    for number in range(8):
        # Each has its own job, or they would be the restarts of one.
        log = Transcript(f"s{number}", live=True).user(f"Fix the {JOBS[number]}.").work(3).loop()
        for _ in range(4):
            log.work(25).loop()
        log.write(tmp_path / f"logs/{number}.jsonl")
    events = sorted(cli.lines("convert", tmp_path / "logs"), key=lambda event: int(event["id"][5:].split(".")[0]))
    acknowledged, allowed, sent = [], threading.Semaphore(0), threading.Semaphore(0)
    batches = [events[start : start + 20] for start in range(0, len(events), 20)]

    def send():
        """What was acknowledged is never sent again, so a loss would show."""
        for batch in batches:
            allowed.acquire()
            eventually(lambda: is_acknowledged(batch))
            acknowledged.extend(batch)
            sent.release()
            time.sleep(0.01)

    def is_acknowledged(batch):
        try:
            return deployment.front.post(batch).is_success
        except httpx.TransportError:
            return False

    stored_at_kill = []
    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    eighth = len(batches) // 8
    for kills in range(1, 4):
        allowed.release(eighth)
        eventually(lambda: deployment.engine.metric("stallwatch_events_stored_total") > 200)
        allowed.release(eighth)
        # The sender gives the moment, a few batches into the second eighth. Polling would often come after it.
        assert all(sent.acquire(timeout=60) for _ in range(eighth + 3 if kills == 1 else 2 * eighth))
        deployment.engine.kill()
        stored_at_kill.append(sum(len(deployment.stored_ids(f"s{number}")) for number in range(8)))
        deployment.engine.start()
    allowed.release(len(batches))
    sender.join()

    allowed_at_kill = [20 * 2 * eighth * kills for kills in range(1, 4)]
    assert any(map(int.__lt__, stored_at_kill, allowed_at_kill)), "no kill came in mid-stream"
    assert acknowledged == events
    expected = cli.scan(tmp_path / "logs")
    deployment.front.reaches(expected)
    for session, record in expected.items():
        assert len(record["alerts"]) == 5
        assert deployment.stored_ids(session) == [event["id"] for event in events if event["session"] == session]
    announced = [line.split(" ", 2)[2] for line in deployment.engine.log.read_text().splitlines() if "is stuck" in line]
    assert 0 < len(announced) == len(set(announced))
    assert deployment.engine.metric("stallwatch_session_alert") == 40


def test_a_bad_line_is_named_awkward_text_is_cleaned_and_the_rest_is_stored(cli, deployment, tmp_path):
    events = cli.lines("convert", healthy().write(tmp_path / "log"))
    events[4] |= {"output": "NUL \0 and half a pair \ud83d"}
    lines = [json.dumps(event).encode() for event in events]
    response = deployment.front.post(b"\r\n".join([*lines[:2], b"{oops", b"", *lines[2:]]))
    assert response.status_code == 422
    assert response.json()["detail"].startswith(f"Rejected 1 and accepted {len(events)}; line 3: not valid JSON")
    (tmp_path / "events").write_bytes(b"\n".join(lines))
    deployment.front.reaches(cli.scan(tmp_path / "events"))
    assert deployment.stored_ids("healthy-1") == [event["id"] for event in events]


@pytest.mark.parametrize("deployment", ["one machine"], indirect=True)
def test_without_the_right_token_nothing_is_stored_or_shown(cli, deployment, tmp_path):
    url, log = deployment.front.url, healthy().write(tmp_path / "log")
    assert "refused the token" in only_sentence(cli("send", log, "--to", url, STALLWATCH_TOKEN="wrong"))
    assert deployment.front.http.get("/v1/sessions").json() == {"sessions": [], "next": None}
    for path in ("/", "/?token=wrong", "/v1/sessions", "/v1/sessions/x"):
        for headers in ({}, {"Authorization": "Bearer wröng".encode()}):
            assert httpx.get(url + path, headers=headers).status_code == 401
