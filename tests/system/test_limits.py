"""Input past each limit, for processes that the system ends if they take too much memory or CPU time."""

import gzip
import json
import resource
import subprocess
import zlib
from pathlib import Path

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from stallwatch.streams.api.quotas import BURST
from tests.support.product import COMMAND, eventually
from tests.support.transcript import healthy

MIB = 2**20
MEMORY, SECONDS = 700 * MIB, 40
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def cap(process):
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.prlimit(process.pid, resource.RLIMIT_CPU, (SECONDS, SECONDS))


def packed(start, piece, mebibytes):
    """Gzip's members may follow one another."""
    return gzip.compress(start) + zlib.compress(piece * (MIB // len(piece)), wbits=31) * mebibytes


def wait(session, id="1"):
    return {"v": 1, "id": id, "session": session, "type": "wait"}


def nested(depth):
    return json.dumps(wait("deep"))[:-1].encode() + b', "a": ' + b"[" * depth + b"]" * depth + b"}"


def field(number, content):
    """Of a protobuf message, with its length in four bytes."""
    length = [len(content) >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21)]
    return bytes([number << 3 | 2, *length]) + content


def test_a_request_past_a_limit_is_refused_in_a_sentence_and_the_next_is_served(start):
    watch = start("watch")
    cap(watch.process)
    shared = LogsData()
    (source := shared.resource_logs.add()).resource.attributes.add(key="k" * MIB)
    source.scope_logs.add().log_records.extend([LogRecord()] * 1000)
    zipped = {"Content-Encoding": "gzip"}
    cases = [
        ("events", (b"x" * MIB for _ in range(65)), {}, 413, "larger than 64 MiB"),
        ("events", packed(b"", b"\0", 4096), zipped, 413, "larger than 64 MiB"),
        ("events", packed(b"", b"\n", 60), zipped, 413, "more than 50,000 lines"),
        ("events", packed(b'"\n[', b"{},", 60), zipped, 413, "more than 1,000,000 values"),
        ("events", b"x\n" * 2000, {}, 400, "Too much is wrong"),
        ("events", nested(70), {}, 422, "nested more than 64 deep"),
        ("events", nested(100_000), {}, 422, "nested too deeply"),
        ("events", json.dumps(wait("s") | {"a": ["x" * 9999] * 99}), {}, 422, "more than 900,000 bytes"),
        ("events", json.dumps(wait("s" * 257)), {}, 422, "at most 256 characters"),
        ("events", b"", {"Content-Encoding": "br"}, 415, "or with gzip"),
        *(
            (route, packed(b'{"a": [', b"{},", 60), zipped, 413, "more than 1,000,000 values")
            for route in ("hooks/codex", "signals", "logs")
        ),
        ("logs", field(1, field(2, b"\x12\0" * 30 * MIB)), PROTOBUF, 413, "more than 1,000,000 values"),
        ("traces", field(1, field(2, b"\x12\0" * 50_001)), PROTOBUF, 413, "more than 50,000 records"),
        ("logs", shared.SerializeToString(), PROTOBUF, 413, "the resources are over 64 MiB"),
    ]
    for route, body, headers, status, cause in cases:
        answer = watch.http.post(f"/v1/{route}", content=body, headers=headers)
        said = Status.FromString(answer.content).message if headers == PROTOBUF else answer.text
        assert answer.status_code == status and cause in said, (route, cause, said)
    assert watch.post([wait("s") | {"a": "{[," * MIB}]).json() == {"accepted": 1}  # within a text, they are no values
    assert [each["session"] for each in watch.http.get("/v1/sessions").json()["sessions"]] == ["s"]


def test_a_log_past_a_limit_is_named_and_the_others_are_read(cli, tmp_path):
    first, rest = healthy().bytes().split(b"\n", 1)
    logs = {
        "bomb.gz": (packed(first + b"\n", b"x", 4096), "unpacks to more than 200 times its size"),
        "long": (b"\n".join([first, b"x" * 65 * MIB, rest]), "line 2: the line is longer than the limit of 64 MiB"),
        "wide": (b"\n".join([first, b"[" + b"{}," * 20 * MIB, rest]), "line 2: JSON with more than 1,000,000 values"),
        "deep": (b"\n".join([first, b"[" * 100_000, rest]), "line 2: JSON that is nested too deeply"),
    }
    for name, (content, _) in logs.items():
        (tmp_path / name).write_bytes(content)
    # With standard input among them, one process reads them all.
    command, pipes = [COMMAND, "scan", "--json", *logs, "-"], dict.fromkeys(("stdin", "stdout", "stderr"), -1)
    with subprocess.Popen(command, cwd=tmp_path, env=cli.variables, **pipes) as scan:
        cap(scan)
        records, said = scan.communicate(healthy("other").bytes())
    for name in logs:
        Path(tmp_path, name).unlink()
    assert scan.returncode == 2
    for line, (name, (_, cause)) in zip(said.decode().splitlines(), logs.items(), strict=True):
        assert name in line and cause in line
    assert {(r["session"], r["steps"]) for r in map(json.loads, records.splitlines())} >= {
        ("healthy-1", 6),
        ("other", 6),
    }


def test_too_many_sessions_or_events_must_wait_and_keep_no_one_else_out(cli, start):
    token = cli.ok("token", "create", "flood", "--scope", "send").strip()
    watch = start("watch", STALLWATCH_MAX_SESSIONS=3, STALLWATCH_MAX_RATE=10)
    assert watch.post(map(wait, "wxyz")).status_code == 429
    assert watch.post(map(wait, "ac")).is_success
    flood = {"Authorization": f"Bearer {token}"}
    assert watch.http.post("/v1/events", json=wait("b"), headers=flood).is_success
    refused = watch.post([wait("d")])
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "10") and "max_sessions" in refused.text
    assert watch.post([wait("a", "2") | {"type": "end"}]).is_success
    eventually(lambda: watch.post([wait("d")]).is_success)

    burst = "\n".join(json.dumps(wait("b", str(number))) for number in range(3 * 10 * BURST))
    assert watch.http.post("/v1/events", content=burst, headers=flood).is_success
    refused = watch.http.post("/v1/logs", json={}, headers=flood)
    assert refused.status_code == 429 and "max_rate" in refused.json()["message"]
    assert BURST < int(refused.headers["Retry-After"]) <= 2 * BURST + 1
    assert watch.post([wait("c", "2")]).is_success
    assert watch.metric("stallwatch_requests_refused_total") >= 3
