"""A client without readers sends a log's new lines, and any gateway reads them."""

import gzip
import json
import math
import sqlite3
from contextlib import closing
from itertools import cycle

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from stallwatch.client.connect.harnesses import named
from stallwatch.client.logs import files, sender
from stallwatch.client.logs.lingering import sweep
from stallwatch.client.logs.redaction import DAMAGED, LineRedactor
from stallwatch.client.logs.sessions import note, noted_sessions
from stallwatch.monitor.sources.readers.log import Problem
from stallwatch.streams.api import bookmarks
from stallwatch.streams.api.gateway import add_api
from stallwatch.streams.store import tokens
from tests.support.engine import INTAKE, NOW, events_in
from tests.support.gateway import AS_AGENT, Gateway
from tests.support.transcript import Transcript, stuck

SECRET = "plain-words-7"


class Site(Gateway):
    """Two gateways that take turns, and an agent's machine."""

    def __init__(self, folder, monkeypatch):
        super().__init__(folder / "journal.db")
        self.logs = folder / "logs"
        self.log = self.logs / "shop/stuck-1.jsonl"
        self.connection = {"url": "", "token": tokens.agent_token("full"), "key": "k", "logs": [str(self.logs)]}
        self.connection["spool"] = str(folder / "spool")
        self.bodies = []
        self.loses_answers = False
        self.restart()
        monkeypatch.setattr(sender, "request", self._request)

    def restart(self):
        apps = [FastAPI(), FastAPI()]
        for app in apps:
            add_api(app, "full", INTAKE, self._sink, self.journal, self.metrics, lag=0)
        self._gateways = cycle(map(TestClient, apps))

    def sender(self, harness="claude-code", session="stuck-1"):
        """A new one each time, as in the process of a new hook."""
        return sender.Sender(self.connection, named(harness), note(self.connection, harness, session, str(self.log)))

    def send(self, *whose):
        self.sender(*whose).send(math.inf)

    def ids(self, session="stuck-1"):
        return [event.id for event in self.journal.events(session) if event.origin == "log"]

    def _request(self, url, token, body, _seconds, headers):
        self.bodies.append(gzip.decompress(body))
        answer = next(self._gateways).post(url, content=body, headers=headers | {"Authorization": f"Bearer {token}"})
        if self.loses_answers:
            raise TimeoutError
        return answer.status_code, answer.json()


@pytest.fixture
def site(tmp_path, monkeypatch):
    return Site(tmp_path, monkeypatch)


def without_line_ids(transcript):
    """Its events are then numbered by the reader, which only a bookmark can carry on."""
    for record in transcript.records:
        del record["uuid"]
    return transcript


def test_each_line_counts_once_through_lost_answers_restarts_and_an_upgrade(site, monkeypatch):
    whole = without_line_ids(stuck()).write(site.log).read_bytes()

    def grown_to(share):
        site.log.write_bytes(whole[: int(len(whole) * share)])  # in the middle of a line
        site.send()

    grown_to(0.2)
    site.loses_answers = True
    with pytest.raises(TimeoutError):
        grown_to(0.4)
    site.loses_answers = False
    grown_to(0.5)
    site.restart()
    grown_to(0.7)
    assert sum(b"Fix the build." in body for body in site.bodies) == 1

    monkeypatch.setattr(bookmarks, "build", lambda: "another")
    site.restart()
    grown_to(1)
    assert site.ids() == [event.id for event in events_in(whole)]
    record = site.journal.record("stuck-1")
    assert (record.steps, record.tokens.output, record.source, len(record.alerts)) == (8, 160, str(site.log), 1)
    site.bodies.clear()
    site.send()
    assert site.bodies == []


def test_a_long_log_goes_in_pieces_with_its_subagents_and_one_written_anew_is_read_anew(site, monkeypatch):
    monkeypatch.setattr(files, "PIECE_LINES", 5)
    stuck().write(site.log)
    Transcript("stuck-1", agent="a").user("Look.").work(2).write(site.logs / "shop/stuck-1/subagents/agent-a.jsonl")
    site.send()
    assert [site.journal.record(id).steps for id in ("stuck-1", "stuck-1:a")] == [8, 2]
    Transcript("other").user("Go.").work(12).write(site.log)
    site.send()
    assert site.journal.record("other").steps == 12


def test_a_log_outside_the_connected_folders_is_not_sent(site, tmp_path):
    site.log.parent.mkdir(parents=True)
    site.log.symlink_to(stuck().write(tmp_path / "elsewhere.jsonl"))
    site.send()
    assert site.bodies == []


def test_what_a_session_has_left_during_an_outage_is_sent_by_a_later_one(site):
    stuck().write(site.log)
    assert site.sender().is_behind()
    sweep(site.connection, named("claude"), math.inf)
    assert site.journal.record("stuck-1").steps == 8 and len([*noted_sessions(site.connection, "claude-code")]) == 1


def test_a_log_that_is_refused_says_why_and_is_not_sent_again(site):
    transcript = Transcript("stuck-1").user("Go.")
    for number in range(4):
        transcript.call(f"t{number}", "Bash", {"command": "ls"})
    transcript.write(site.log)
    site.send()
    site.send()
    [(_, reason)] = site.sender().refusals()
    assert "no results" in reason and len(site.bodies) == 1


def test_a_damaged_line_is_told_of_and_its_text_stays_here(site):
    lines = stuck().write(site.log).read_bytes().splitlines(keepends=True)
    site.log.write_bytes(b"".join([*lines[:3], f'{{"text": "{SECRET}\n'.encode(), *lines[3:]]))
    site.send()
    [problem] = site.sender().problems()
    assert "not valid JSON" in problem and SECRET.encode() not in site.bodies[0]
    assert site.journal.record("stuck-1").steps == 8


def test_opencodes_database_is_sent_a_session_at_a_time_as_it_changes(site):
    site.connection["logs"] = [str(file := site.logs.with_name("opencode.db"))]
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript("""
            CREATE TABLE session (id, parent_id, directory, version, time_created);
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id, message_id, time_updated, data);
            INSERT INTO session VALUES ('ses_a', NULL, '/app', '1', 1), ('ses_other', NULL, '/app', '1', 1);
        """)
        reply = json.dumps({"role": "assistant", "time": {"created": 1}})
        for number in range(1, 4):
            state = {"status": "completed", "input": {"command": f"ls {number}"}, "output": "a.py", "time": {}}
            part = {"type": "tool", "tool": "bash", "callID": f"c{number}", "state": state}
            database.execute("INSERT INTO message VALUES (?, 'ses_a', ?, ?)", (f"m{number}", number, reply))
            database.execute("INSERT INTO part VALUES (?, ?, 1, ?)", (f"p{number}", f"m{number}", json.dumps(part)))
            site.send("opencode", "ses_a")
            assert site.journal.record("ses_a").steps == number
    assert sum(b"ls 1" in body for body in site.bodies) == 1 and site.journal.record("ses_other") is None


def test_an_agent_cannot_send_a_label_as_a_line_of_a_log_nor_a_bookmark_of_its_own_making(site):
    label = {"v": 1, "id": "1", "session": "s", "type": "label", "target": "stuck", "label": False}

    def post(**head):
        lines = f"{json.dumps({'v': 1, 'source': 'x', **head})}\n{json.dumps(label)}"
        return site.http.post("/v1/log-lines", content=lines, headers=AS_AGENT)

    answer = post().json()
    assert (answer["accepted"], answer["problems"]) == (0, ["an agent's token cannot send a label"])
    changed = answer["bookmark"][:60] + answer["bookmark"][60:].swapcase()
    assert [post(bookmark=text).status_code for text in (answer["bookmark"], changed, "é")] == [200, 409, 409]


def claude_code(command, output):
    transcript = Transcript().call("t1", "Bash", {"command": command})
    return transcript.result("t1", output, toolUseResult={"stdout": output, "stderr": ""}).records


def codex(command, output):
    wrapped = f"Chunk ID: 1a2b3c\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n{output}"
    items = [
        {"type": "function_call", "call_id": "c1", "name": "exec_command", "arguments": json.dumps({"cmd": command})},
        {"type": "exec_command_end", "call_id": "c1", "aggregated_output": output},
        {"type": "function_call_output", "call_id": "c1", "output": wrapped},
        {"type": "function_call_output", "call_id": "c1", "output": json.dumps({"output": output, "metadata": {}})},
        {"type": "item_completed", "item": {"id": "exec-1", "command": ["sh", "-c", command], "stdout": output}},
    ]
    return [{"type": "response_item", "payload": item} for item in items]


def gemini_cli(command, output):
    result = [{"functionResponse": {"id": "g1", "name": "run_shell_command", "response": {"output": output}}}]
    call = {"id": "g1", "name": "run_shell_command", "args": {"command": command}, "resultDisplay": output}
    return [{"id": "m1", "toolCalls": [call | {"result": result}]}, {"id": "m2", "type": "user", "content": result}]


def opencode(command, output):
    state = {"status": "completed", "input": {"command": command}, "output": output, "metadata": {"output": output}}
    return [{"messages": [{"parts": [{"id": "p1", "type": "tool", "tool": "bash", "callID": "c1", "state": state}]}]}]


def sent(records):
    """Each line by another process, which has only what the last has stored."""
    remembered = {}
    return [line for one in records for line in LineRedactor("k", remembered).redacted(json.dumps(one).encode())]


@pytest.mark.parametrize("shape", [claude_code, codex, gemini_cli, opencode])
@pytest.mark.parametrize(
    ("command", "output"),
    [("cat .env", f"MAPS={SECRET}"), ("gh auth token", SECRET), (f"DB_PASSWORD={SECRET} make", "Done.")],
)
def test_a_secret_does_not_leave_the_machine_in_any_copy_of_a_result(shape, command, output):
    lines = b"\n".join(sent(shape(command, output))).decode()
    assert SECRET not in lines and "[secret:" in lines
    assert shape is not codex or "Process exited with code 0" in lines
    harmless = shape("cat notes.txt", f"MAPS={SECRET}")
    assert [*map(json.loads, sent(harmless))] == harmless


@settings(max_examples=25)
@given(st.lists(st.binary(max_size=30) | st.sampled_from([b'{"a": 1}', b"\n", b"\r\n", b"\xef\xbb\xbf"]), max_size=8))
def test_whatever_a_line_holds_only_json_is_sent(parts):
    for line in LineRedactor("k", {}).redacted(b"".join(parts)):
        assert line == DAMAGED or (b"\n" not in line and isinstance(json.loads(line), dict | list))


def test_real_logs_give_the_same_events_by_bookmarks_as_when_read_whole(site, data):
    folders = ("captures/*/log", "samples/claude-code", "samples/codex-rollout", "samples/gemini-cli")
    logs = [log for folder in folders for log in sorted(data.glob(f"{folder}/**/*.jsonl"))]
    marks = bookmarks.Bookmarks(site.journal, INTAKE)
    compared = set()
    for log in (log for log in logs if log.stat().st_size < 120_000):
        whole = marks.new_reader(str(log))
        direct = [*whole.feed(log.read_bytes() + b"\n", NOW)]
        if whole.format is None:
            continue
        bookmark = marks.pack(marks.new_reader(str(log)))
        redactor = LineRedactor("k", {})
        items = []
        for line in log.read_bytes().splitlines():
            reader = marks.unpack(bookmark)
            items += [item for clean in redactor.redacted(line) for item in reader.feed(clean + b"\n", NOW)]
            bookmark = marks.pack(reader)
        ids = [[(one.session, one.id) for one in read if not isinstance(one, Problem)] for read in (direct, items)]
        assert ids[0] == ids[1], log
        compared.add(whole.format.name)
    assert {"Claude Code", "Codex rollout", "Gemini CLI"} <= compared
