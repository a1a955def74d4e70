"""Each agent is a program of its own, since much of what matters happens as it exits."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from stallwatch.client.sdk.destination import Destination
from stallwatch.streams.store.journal import Journal
from tests.support.product import Role, eventually

ROOT = Path(__file__).parents[2]
SECRET = "ghp_" + "A1b2C3d4" * 5
NO_DISK = "open('file', 'w').close(); losses.ELSEWHERE = ()"
LOOP = """
for _ in range(4):
    with session.step("bash", {"command": "make"}) as step:
        step.result("no rule", exit_code=2)
"""


class Programs:
    def __init__(self, cli):
        self.cli = cli
        self.data = cli.home / ".local/share/stallwatch"

    def start(self, to, *pieces, **variables):
        """Only one that speaks to Kafka has more than the standard library."""
        source = "\n".join(["from stallwatch.client.sdk import Session", *map(textwrap.dedent, pieces)])
        variables = self.cli.variables | {"STALLWATCH_TO": to, "PYTHONPATH": str(ROOT)} | variables
        return subprocess.Popen(
            [sys.executable, *([] if to.startswith("kafka") else ["-S"]), "-c", source],
            cwd=self.cli.home,
            env={name: value for name, value in variables.items() if value},
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        )

    def run(self, to, *pieces, **variables):
        """Gives what it printed, and its warnings."""
        program = self.start(to, *pieces, **variables)
        printed, warnings = program.communicate(timeout=60)
        assert program.returncode == 0 and "Traceback" not in warnings, warnings
        return printed.strip(), warnings.splitlines()

    def spooled(self):
        return "\n".join(file.read_text() for file in sorted(self.data.glob("spool/*/[0-9]*")))

    def stored(self, session, type):
        journal = Journal(self.data / "journal.db")
        try:
            return [event for event in journal.events(session) if event.type == type]
        finally:
            journal.database.close()


@pytest.fixture
def programs(cli):
    return Programs(cli)


@pytest.fixture
def watch(start):
    return start("watch")


def test_the_manuals_example_needs_no_token_beside_a_local_watch(cli, programs, start):
    watch = start("watch", STALLWATCH_TOKEN=None)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/sdk.md").read_text(), re.DOTALL)[1]
    id, warnings = programs.run(watch.url, example, STALLWATCH_TOKEN=None)
    [record] = cli.lines("show", id, "--json")
    assert warnings == []
    assert (record["state"], record["steps"], record["outcome"]) == ("ended", 4, "fail")
    assert [alert["kind"] for alert in record["alerts"]] == ["stuck"]
    assert (record["config"], record["task"]) == ("v2", "fix-build")
    assert record["tags"] == {"project": "home", "team": "search"}
    assert record["tokens"] == {"input": 4800, "output": 160, "cache_read": None, "cache_write": None}


def test_the_local_token_is_kept_from_another_machine(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"STALLWATCH_DATA": str(tmp_path)})
    (tmp_path / "token").write_text("local\n")
    local, remote = Destination.find(None, None), Destination.find("http://monitor.invalid", None)
    assert (local.url, local.spool()._token, remote.spool()._token) == ("http://127.0.0.1:7447", "local", "")


def test_a_family_has_its_labels_and_its_repository(cli, programs, watch):
    git = "git init -q app && cd app && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m 1 && touch new"
    commit = subprocess.check_output(f"{git} && git rev-parse HEAD", shell=True, cwd=cli.home, env={}, text=True)
    source = """
        with Session("top", task=17, tags={"ci": True}, cwd="app") as top, top.step("delegate") as step:
            with top.subagent("middle", step=step) as middle, middle.subagent("bottom", model="small") as bottom:
                bottom.step("ls").result("new")
    """
    labels = {"CONFIG": "nightly", "TASK": "overridden", "TAGS": "team=search,ci=overridden"}
    programs.run(watch.url, source, **{f"STALLWATCH_SESSION_{name}": value for name, value in labels.items()})
    for id, parent, steps in [("top", None, 1), ("middle", "top", 0), ("bottom", "middle", 1)]:
        record = watch.record(id)
        assert (record["parent"], record["steps"], record["state"]) == (parent, steps, "ended")
        assert (record["config"], record["task"]) == ("nightly", "17")
        assert record["tags"] == {"project": "app", "team": "search", "ci": "True"}
        assert (record["repository"], record["base_commit"]) == (str(cli.home / "app"), commit.strip())
        assert record["dirty"] is True
    assert programs.stored("bottom", "call")[0].root == "top"
    assert programs.stored("middle", "session")[0].spawned_by == programs.stored("top", "call")[0].call_id


def test_odd_values_are_sent_as_text_and_wrong_ones_cost_only_their_event(programs, watch):
    source = r"""
        import pathlib
        class Unprintable:
            def __str__(self): raise RuntimeError
        with Session("s") as session:
            args = {1: pathlib.Path("a.py"), "odd": Unprintable(), "limit": float("inf"), "half": "\ud83d"}
            args["self"] = args
            session.step("odd", args).result(b"caf\xc3\xa9 \xff")
            args.clear()
            session.outcome("maybe")
            session.step("patch", "raw text").result("a" + "€" * 2_000_000 + "z")
            session.step("wide", {str(n): "x" * 60_000 for n in range(20)})
            session.step("overlong", {"number": 10**5000})
            session.message("assistant", 42)
            try:
                with session.step("divide"):
                    1 / 0
            except ZeroDivisionError:
                print("raised on")
    """
    printed, [warning] = programs.run(watch.url, source)
    assert printed == "raised on" and "refused an event" in warning
    odd, patch, wide, _ = programs.stored("s", "call")
    assert odd.args == {"1": "a.py", "odd": "<Unprintable>", "limit": None, "half": "\ufffd", "self": "…"}
    assert len(wide.args) == 20
    assert patch.args == {"input": "raw text"}
    decoded, long, raised = programs.stored("s", "result")
    assert (decoded.output, long.output[0], long.output[-1]) == ("café \ufffd", "a", "z")
    assert long.size == 2_000_002
    assert (raised.status, raised.output) == ("error", "ZeroDivisionError: division by zero")
    assert [(message.role, message.text) for message in programs.stored("s", "message")] == [("agent", "42")]
    assert (watch.record("s")["lost_events"], watch.record("s")["outcome"]) == (2, None)


def test_threads_forked_children_and_a_crash_lose_nothing(programs, watch):
    source = """
        import multiprocessing, sys, threading
        def work(session):
            for n in range(50):
                session.step("count", {"n": n}).result(n)
        session = Session("s")
        for kind in [multiprocessing.get_context("fork").Process, threading.Thread] * 2:
            kind(target=work, args=[session]).start()
        sys.exit(3)
    """
    program = programs.start(watch.url, source)
    assert program.communicate(timeout=60) == ("", "") and program.returncode == 3
    assert (watch.record("s")["steps"], len(programs.stored("s", "result"))) == (200, 200)


@pytest.mark.parametrize("scheme", ["http", "kafka"])
def test_a_monitor_that_never_answers_holds_up_no_call_and_sees_no_secret(programs, scheme):
    source = f"""
        session = Session("s")
        session.step("bash", dict(command="gh auth {SECRET}", password="hunter2"))
        input()
        for n in range(100):
            session.message("agent", f"message {{n}}")
        print("went on")
    """
    with socket.create_server(("127.0.0.1", 0)) as mute:
        program = programs.start(f"{scheme}://127.0.0.1:{mute.getsockname()[1]}", source)
        with mute.accept()[0] as peer:
            printed, warnings = program.communicate("\n", timeout=60)
            received = peer.recv(2**20).decode(errors="replace")
    assert printed == "went on\n" and len(warnings.splitlines()) == 1 and "events wait in" in warnings
    assert "gh auth [secret:" in programs.spooled() and "message 99" in programs.spooled()
    assert not re.search(f"{SECRET}|hunter2", received + programs.spooled())


def test_events_wait_for_a_monitor_that_starts_later_and_makes_its_token_only_then(cli, programs):
    watch = Role(cli, "watch", STALLWATCH_TOKEN=None)
    programs.run(watch.url, 'session = Session("gone")', LOOP, STALLWATCH_TOKEN=None)
    program = programs.start(watch.url, 'session = Session("idle")', LOOP, "input()", STALLWATCH_TOKEN=None)
    eventually(lambda: '"idle"' in programs.spooled())
    with watch:
        eventually(lambda: not programs.spooled())
        program.communicate("\n", timeout=60)
    for id in ("gone", "idle"):
        [record] = cli.lines("show", id, "--json")
        assert (record["steps"], len(record["alerts"])) == (4, 1)


@pytest.mark.parametrize("limit", ["sdk.emitter.MAX_WAITING = 20_000", "spool.MAX_BYTES = 2_000", NO_DISK])
def test_an_overflow_is_recorded_as_a_gap_of_its_own_session(cli, programs, limit):
    watch = Role(cli, "watch")
    source = f"""
        from stallwatch.client import losses, sdk, spool
        {limit}
        for id, messages in (("s", 500), ("other", 300)):
            session = Session(id)
            for n in range(messages):
                session.message("agent", n)
        input()
    """
    program = programs.start(watch.url, source, STALLWATCH_DATA="file/data" if limit == NO_DISK else None)
    assert "events" in program.stderr.readline()
    with watch:

        def accounted_for(id):
            return (
                len(programs.stored(id, "message") + programs.stored(id, "session")) + watch.record(id)["lost_events"]
            )

        eventually(lambda: (accounted_for("s"), accounted_for("other")) == (501, 301))
        assert watch.record("s")["lost_events"] + watch.record("other")["lost_events"] > 0
        program.communicate("\n", timeout=60)


@pytest.mark.parametrize("to", ["localhost:7447", "ftp://x", "http://["])
def test_a_wrong_address_is_one_warning(programs, to):
    _, [warning] = programs.run(to, "session = Session()", LOOP, "session.subagent().end(); session.end()")
    assert warning.startswith("stallwatch: could not watch this session")


def test_straight_to_kafka_a_family_has_one_key_and_no_secret(programs, start, kafka):
    prefix, port = f"{uuid.uuid4().hex[:8]}.", kafka.address.rpartition(":")[2]
    to, variables = f"kafka://localhost:{port}", {"STALLWATCH_TOPIC_PREFIX": prefix}
    _, [warning] = programs.run(to, f'Session("top").message("user", "{SECRET}")', **variables)
    assert "events wait in" in warning  # there is no topic yet

    start("worker", "--kafka", kafka.address, "--database", f"sqlite:///{programs.data}/journal.db", **variables)
    _, warnings = programs.run(to, 'session = Session("top").subagent().subagent("bottom")', LOOP, **variables)
    assert warnings == [] and not programs.spooled()
    eventually(lambda: len(programs.stored("bottom", "result")) == 4)
    assert programs.stored("top", "message")[0].text.startswith("[secret:")

    async def consume():
        async with AIOKafkaConsumer(bootstrap_servers=kafka.address, auto_offset_reset="earliest") as consumer:
            consumer.assign(parts := [TopicPartition(f"{prefix}events", number) for number in range(12)])
            return [await consumer.getone() for _ in range(sum((await consumer.end_offsets(parts)).values()))]

    records = asyncio.run(consume())
    assert {record.key for record in records} == {b"top"}
    assert len({json.loads(record.value)["id"] for record in records}) == 13
    assert not any(SECRET.encode() in record.value for record in records)
