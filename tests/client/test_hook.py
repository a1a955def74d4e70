"""The forwarder, in a process of its own as a harness starts it."""

import json
import os
import select
import shutil
import ssl
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from stallwatch.client import hook
from stallwatch.client.connect.harnesses import named
from stallwatch.client.connect.hooks import shell_line
from stallwatch.client.context import git_facts
from stallwatch.client.spool import Spool
from stallwatch.monitor.sources.hooks import hook_events
from tests.support.engine import INTAKE, NOW, records_of
from tests.support.product import eventually
from tests.support.receiver import Receiver, http

CALL = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_input": {"command": "echo 日本"}}
NUDGE = {"hookSpecificOutput": {"additionalContext": "Try another way."}}


class Forwarder:
    def __init__(self, folder, url):
        self.file = folder / "claude-code.json"
        self.connection = {"url": url, "token": "agent-t", "key": "k", "spool": str(folder / "spool")}

    def command(self):
        self.file.write_text(json.dumps(self.connection))
        return [sys.executable, "-I", "-S", hook.__file__, str(self.file)]

    def __call__(self, payload=CALL, **variables):
        sent = payload if isinstance(payload, bytes) else json.dumps(payload, ensure_ascii=False).encode()
        run = subprocess.run(self.command(), input=sent, env=variables, capture_output=True, timeout=60, check=True)
        assert run.stderr == b""
        return json.loads(run.stdout) if run.stdout else None

    def waiting(self):
        return len(Spool(self.connection).backlog())


@pytest.fixture
def forwarder(tmp_path, monitor):
    return Forwarder(tmp_path, monitor.url)


@pytest.fixture
def git(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
        variables = {"PATH": os.environ["PATH"]}
        return subprocess.check_output(command, cwd=git.folder, env=variables, text=True).strip()

    git.folder = tmp_path / "project"
    git.folder.mkdir()
    git("init", "-q")
    return git


def test_the_payload_arrives_whole_and_the_reply_is_printed(forwarder, monitor):
    monitor.up().answer = lambda arrival: http(200, json.dumps(NUDGE).encode())
    assert [forwarder(), forwarder()] == [NUDGE, NUDGE]
    first, second = (arrival.body.pop("stallwatch") for arrival in monitor.arrivals)
    assert monitor.arrivals[0] == ("/v1/hooks/claude-code", "Bearer agent-t", CALL)
    assert set(first) == {"id", "time"} and first["id"] != second["id"]
    assert datetime.fromisoformat(first["time"]).tzinfo


def test_a_chunked_reply_is_read(forwarder, monitor):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    monitor.up().answer = lambda arrival: [head, b'4\r\n{"a"\r\n', b"3;x\r\n:1}\r\n0\r\n\r\n"]
    assert forwarder() == {"a": 1}


def test_the_environment_overrides_the_connections_labels(forwarder, monitor):
    forwarder.connection["labels"] = {"config": "old", "task": "t", "tags": {"team": "a", "ci": "no"}}
    monitor.up()
    forwarder(STALLWATCH_SESSION_CONFIG="new", STALLWATCH_SESSION_TAGS="ci=yes,,rubbish")
    labels = {"config": "new", "task": "t", "tags": {"team": "a", "ci": "yes"}}
    assert monitor.bodies("stallwatch")[0]["labels"] == labels


def hanging(monitor):
    monitor.closed.wait()
    yield b""


def trickling(monitor):
    yield b"HTTP/1.1 200 OK\r\n\r\n"
    while not monitor.closed.wait(0.05):
        yield b" "


@pytest.mark.parametrize(
    "answer",
    [
        hanging,
        trickling,
        lambda _: [],
        lambda _: [b"\xff\0 rubbish"],
        lambda _: [b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"cut'],
        lambda _: http(200, b"<html>"),
        lambda _: http(200, b"[1]"),
        lambda _: http(401, b'{"detail": "no"}'),
        lambda _: http(503, b'{"detail": "later"}'),
        lambda monitor: http(307, headers=f"Location: {monitor.url}/elsewhere\r\n"),
    ],
)
def test_it_is_silent_and_spools_whatever_the_monitor_does(forwarder, monitor, answer):
    monitor.up().answer = lambda arrival: answer(monitor)
    assert forwarder() is None
    assert (len(monitor.arrivals), forwarder.waiting()) == (1, 1)


@pytest.mark.parametrize("payload", [b"", b"not json", b"[1]", b"\xff", b"[" * 9999])
def test_it_ignores_what_is_no_payload(forwarder, monitor, payload):
    monitor.up()
    assert (forwarder(payload), monitor.arrivals) == (None, [])


def test_it_is_silent_without_a_usable_connection_or_spool(forwarder, monitor):
    forwarder.connection["spool"] = f"{forwarder.file}/spool"
    assert forwarder() is None
    monitor.up()
    forwarder()
    assert [added.get("lost") for added in monitor.bodies("stallwatch")] == [1, None]
    forwarder.connection = []
    assert forwarder() is None


def test_it_ends_though_its_input_does_not(forwarder):
    with subprocess.Popen(forwarder.command(), stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0


def test_an_outage_is_made_up_for_without_secrets(forwarder, monitor):
    forwarder(CALL | {"n": 1, "tool_response": "DB_PASSWORD=hunter2"})
    forwarder(CALL | {"n": 2, "tool_response": "DB_PASSWORD=hunter2\n" * 100_000})
    eventually(lambda: forwarder.waiting() == 2)
    assert not any(b"hunter" in Path(entry).read_bytes() for entry in Spool(forwarder.connection).backlog())
    monitor.up()
    forwarder(CALL | {"n": 3})
    assert monitor.bodies("n") == [1, 2, 3]


def test_the_harness_goes_on_at_the_deadline_and_the_payload_is_still_kept(forwarder):
    spool = Spool(forwarder.connection)
    with spool._lock():
        assert forwarder() is None
        assert forwarder.waiting() == 0
    eventually(lambda: forwarder.waiting() == 1)


def test_the_harness_gets_its_reply_though_the_payload_cannot_be_kept_in_time(forwarder, monitor):
    answer = NUDGE | {"stallwatch_notes": {"keep": True}}
    monitor.up().answer = lambda arrival: http(202, json.dumps(answer).encode())
    with Spool(forwarder.connection)._lock():
        assert forwarder() == NUDGE
    eventually(lambda: forwarder.waiting() == 1)


def test_a_payload_that_comes_after_the_deadline_is_still_sent(forwarder, monitor):
    monitor.up()
    with subprocess.Popen(forwarder.command(), stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0
        process.stdin.write(json.dumps(CALL).encode())
    assert eventually(lambda: monitor.bodies("session_id")) == ["s"]


def test_a_payload_that_is_cut_off_is_counted_in_its_session(forwarder, monitor):
    forwarder(json.dumps(CALL).encode()[:-9])
    monitor.up()
    forwarder(CALL | {"session_id": "other"})
    events = [event for arrival in monitor.arrivals[:1] for event in hook_events("codex", arrival.body, NOW, "d")]
    assert [(event["session"], event["lost"]) for event in events if event["type"] == "gap"] == [("s", 1)]


def test_a_pause_ends_with_the_hook_that_waits_it_out(forwarder, monitor):
    monitor.up().answer = lambda arrival: http(200, b'{"stallwatch": "hold"}')
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"command": hook.__file__, "timeout": 600}]}]}}
    (settings := forwarder.file.with_name("settings.json")).write_text(json.dumps(hooks))
    forwarder.connection["hooks_file"] = str(settings)
    ended, inherited = os.pipe()  # which the child holds open for as long as it lives
    with subprocess.Popen(forwarder.command(), stdin=subprocess.PIPE, pass_fds=[inherited]) as process:
        os.close(inherited)
        process.stdin.write(json.dumps(CALL).encode())
        process.stdin.close()
        eventually(lambda: monitor.questions)
        process.kill()
    assert select.select([ended], [], [], 60)[0]
    os.close(ended)


@pytest.mark.parametrize(
    ("arguments", "task"),
    [
        ("app-server --listen unix:// --managed-daemon", "of the connection"),
        ("app-server --listen ws://127.0.0.1:1", "of the connection"),
        ("app-server", "of the terminal"),
        ("exec", "of the terminal"),
        ("--no-daemon", "of the terminal"),
    ],
)
def test_the_variables_of_a_codex_that_serves_many_terminals_label_nothing(forwarder, monitor, arguments, task):
    forwarder.file = forwarder.file.with_stem("codex")
    forwarder.connection["labels"] = {"task": "of the connection"}
    (codex := forwarder.file.with_name("codex")).write_text(f"#!/bin/sh\n({shell_line(forwarder.command())})\nexit")
    codex.chmod(0o700)
    monitor.up()
    variables = {"STALLWATCH_SESSION_TASK": "of the terminal"}
    subprocess.run([codex, *arguments.split()], input=json.dumps(CALL).encode(), env=variables, check=True)
    assert eventually(lambda: monitor.bodies("stallwatch"))[0]["labels"] == {"task": task}


def test_a_worktree_beside_its_repository_has_that_project(forwarder, monitor, git):
    git("commit", "--allow-empty", "-qm", "first")
    git("worktree", "add", "-q", "../3")
    monitor.up()
    forwarder({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(git.folder.with_name("3"))})
    drafts = hook_events("claude-code", eventually(lambda: monitor.arrivals)[0].body, NOW, "d")
    [record] = records_of([INTAKE.admit(draft, NOW) for draft in drafts])
    assert record.tags == {"project": "project"}


def test_a_proxy_is_used_but_never_for_loopback(forwarder, monitor):
    monitor.up()
    with Receiver() as proxy:
        forwarder(http_proxy=proxy.up().url)
        forwarder.connection["url"] = "http://monitor.invalid/base"
        forwarder(http_proxy=proxy.url)
    assert len(monitor.arrivals) == 1
    assert [arrival.path for arrival in proxy.arrivals] == ["http://monitor.invalid/base/v1/hooks/claude-code"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_https_needs_a_trusted_certificate(forwarder, monitor, tmp_path):
    pem = tmp_path / "own.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], capture_output=True, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    monitor.socket = context.wrap_socket(monitor.socket, server_side=True)
    forwarder.connection["url"] = monitor.up().url.replace("http", "https")
    forwarder()
    assert monitor.arrivals == []
    forwarder(SSL_CERT_FILE=str(pem))
    assert monitor.arrivals[0].body["session_id"] == "s"


def test_git_is_asked_only_at_a_sessions_start(forwarder, monitor, git):
    monitor.up()
    folder = str(git.folder)
    created = {"hook": "event", "event": {"type": "session.created", "properties": {"info": {"directory": folder}}}}
    for payload in ({"hook_event_name": "SessionStart", "cwd": folder}, created, CALL | {"cwd": folder}):
        forwarder(payload, PATH=os.environ["PATH"], HOME=folder)
    assert ["git" in added for added in monitor.bodies("stallwatch")] == [True, True, False]


@pytest.mark.parametrize(
    ("harness", "name", "sizes"), [("claude-code", "CLAUDE.md", [10, 20]), ("gemini-cli", "GEMINI.md", [20])]
)
def test_rule_files_are_reported_by_size_as_far_up_as_the_harness_looks(forwarder, monitor, git, harness, name, sizes):
    (git.folder.parent / name).write_text("x" * 10)
    (git.folder / name).write_text("y" * 20)
    (git.folder / "src").mkdir()
    monitor.up()
    forwarder.file = forwarder.file.with_stem(harness)
    forwarder({"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(git.folder / "src")}, HOME="/nowhere")
    events = hook_events(harness, monitor.arrivals[0].body, datetime.now(), "d")
    assert sorted(event["size"] for event in events if event["type"] == "rule") == sizes


def test_git_facts(git, tmp_path):
    assert git_facts(tmp_path / "missing", 60) == {}
    assert git_facts(git.folder, 60) == {"repository": str(git.folder), "dirty": False}
    (git.folder / "a.py").write_text("1")
    git("add", "a.py")
    git("commit", "-qm", "first")
    git("remote", "add", "origin", "https://me:hunter2@example.org/app.git")
    facts = {"repository": "https://example.org/app.git", "base_commit": git("rev-parse", "HEAD"), "dirty": False}
    os.utime(git.folder / "a.py", (1, 1))  # a plain `git status` would now lock the index and rewrite it
    index = (git.folder / ".git/index").read_bytes()
    assert git_facts(git.folder, 60) == facts
    assert (git.folder / ".git/index").read_bytes() == index
    (git.folder / "a.py").write_text("22")
    assert git_facts(git.folder, 60) == facts | {"dirty": True}


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_the_opencode_plugin_forwards_what_matters_in_order_and_never_throws(forwarder, monitor, tmp_path):
    plugin = tmp_path / "plugin.mjs"
    script = """
        const hooks = await (await import(process.argv[1])).Stallwatch({});
        const type = "message.part.updated";
        const part = (status) => ({ type, properties: { part: { type: "tool", state: { status } } } });
        const circle = {};
        circle.self = circle;
        hooks.event({ event: { type: "session.created" } });
        await hooks["chat.message"](circle);
        await hooks["tool.execute.before"]({ callID: "c" }, { args: {} });
        const events = [part("running"), part("error"), { type: "session.status" }, null, { type: "session.idle" }];
        for (const event of events) hooks.event({ event });
        process.exit(0);
    """
    monitor.up()
    for command in (forwarder.command(), [str(tmp_path / "gone"), hook.__file__]):
        plugin.write_text(named("opencode").hooks.edited(plugin, command))
        subprocess.run(["node", "--input-type=module", "-e", script, plugin], check=True)
    bodies = [arrival.body for arrival in monitor.arrivals]
    kinds = [body["event"]["type"] if body["hook"] == "event" else body["hook"] for body in bodies]
    assert kinds == ["session.created", "tool.execute.before", "message.part.updated", "session.idle"]
    assert (bodies[1]["input"], bodies[1]["output"]) == ({"callID": "c"}, {"args": {}})
