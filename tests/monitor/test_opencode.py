import csv
import json
import shutil
import sqlite3

import pytest

from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.hooks import hook_events
from stallwatch.streams.logs.containers.opencode_database import OpenCodeDatabase
from tests.support.engine import INTAKE, NOW, events_in, read, records_of
from tests.support.opencode import TOKENS, OpenCodeSession, worked


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd ?#% name.db"


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def stored(path):
    return events_in(as_lines(OpenCodeDatabase(path).new_records()))


def once(events):
    kept = {}
    for event in events:
        kept.setdefault((event.session, event.id), event)
    return list(kept.values())


def heard(*payloads):
    drafts = (draft for n, payload in enumerate(payloads) for draft in hook_events("opencode", payload, NOW, str(n)))
    return once(INTAKE.admit(draft, NOW) for draft in drafts)


def of_type(events, *types):
    return [event for event in events if event.type in types]


def steps(events):
    fields = {"session", "call_id", "tool", "args", "output", "status", "exit_code"}
    return [event.model_dump(include=fields) for event in of_type(events, "call", "result")]


def test_the_record_of_an_export():
    events = events_in(worked().export())
    [record] = records_of(events)
    assert (record.session, record.steps, record.cost_usd) == ("ses_1", 3, 1.0)
    assert (record.config, record.tags) == ("opencode/gpt-test", {"project": "shop"})
    assert dict(record.tokens) == {"input": 40, "output": 100, "cache_read": 400, "cache_write": 0}
    assert events[-1].type == "wait"


def test_the_three_forms_give_the_same_ids(path):
    session = worked(path)
    exported, printed = events_in(session.export()), events_in(session.lines())
    assert once(stored(path)) == exported
    untold = [exported[1], exported[2]]  # the folder and the prompt
    assert [event.id for event in printed] == [event.id for event in exported if event not in untold]
    assert steps(printed) == steps(exported)
    assert records_of(printed)[0].tokens == records_of(exported)[0].tokens


@pytest.mark.parametrize(
    ("tool", "outcome", "told"),
    [
        ("bash", {"output": "(no output)", "metadata": {"exit": 3}}, ("", "error", 3)),
        ("bash", {"output": "timed out", "metadata": {"exit": None}}, ("timed out", "error", None)),
        ("bash", {"output": "Full output saved to: /d/tool_2aX\n1"}, ("Full output saved.\n1", "ok", None)),
        ("invalid", {"output": "No such tool"}, ("No such tool", "error", None)),
        ("edit", {"error": "The user rejected permission"}, ("The user rejected permission", "declined", None)),
        ("edit", {"error": "The user has specified a rule"}, ("The user has specified a rule", "blocked", None)),
        ("edit", {"error": "Tool execution aborted"}, ("Tool execution aborted", "cancelled", None)),
        (
            "task",
            {"output": '<task id="ses_2"><task_result>\nHi\n</task_result></task>', "metadata": {"sessionId": "ses_2"}},
            ("Hi", "ok", None),
        ),
    ],
)
def test_results_lose_their_wrappers_and_tell_whose_failure_it_is(tool, outcome, told):
    [result] = of_type(events_in(OpenCodeSession().use(tool, {}, **outcome).export()), "result")
    assert (result.output, result.status, result.exit_code) == told


def test_a_rule_file_that_comes_with_a_read():
    output = "1: x\n\n<system-reminder>\nInstructions from: /srv/AGENTS.md\nBe brief.\n</system-reminder>"
    session = OpenCodeSession().use("read", {}, output=output, metadata={"loaded": ["/srv/AGENTS.md"]})
    result, rule = of_type(events_in(session.export()), "result", "rule")
    assert (result.output, rule.name, rule.text) == ("1: x", "/srv/AGENTS.md", "Be brief.")


def test_a_compaction_and_an_interruption():
    session = OpenCodeSession()
    session.part(session.message("user"), "compaction", auto=True)
    session.say("So far…", summary=True).user("Continue.", synthetic=True)
    session.save(session.begin("Well"), error={"name": "MessageAbortedError"})
    kinds = [getattr(event, "role", event.type) for event in events_in(session.export())[2:]]
    assert kinds == ["compaction", "summary", "usage", "harness", "agent", "interruption", "wait"]


@pytest.mark.parametrize(("total", "output"), [(135, 25), (130, 20)])
def test_reasoning_counts_once(total, output):
    session = OpenCodeSession()
    session.finish(session.begin("Hi."), "stop", TOKENS | {"total": total})
    assert records_of(events_in(session.export()))[0].tokens.output == output


def test_a_bad_row_is_named_and_nothing_else_is_lost(path):
    worked(path).database.execute("UPDATE part SET data = '{' WHERE data LIKE '%no rule%'")
    events, [problem] = read(as_lines(OpenCodeDatabase(path).new_records()))
    assert (records_of(events)[0].steps, problem.cause) == (2, "an OpenCode part has no `type`")


def test_a_database_that_is_read_after_every_write_gives_the_events_of_the_finished_one(path):
    database, records = OpenCodeDatabase(path), []
    session = worked(path, written=lambda: records.extend(database.new_records()))
    session.user("Again.").run("make", "done", meanwhile=lambda: session.user("Typed in mid-turn.")).say("Done.")
    session.part(session.begin("Killed here."), "tool", tool="bash", callID="c", state={"status": "running"})
    session.user("Resumed.").say("Done.")
    assert once(events_in(as_lines(records))) == once(stored(path)) == events_in(session.export())
    assert max(len(record["messages"]) for record in records) <= 3


def test_only_what_changed_is_read_again(path):
    session, database = worked(path), OpenCodeDatabase(path)
    worked(path, id="ses_2")
    assert len(list(database.new_records())) == 8
    session.save(session.messages[0], summary={"diffs": []})
    assert list(database.new_records()) == []
    session.user("More.").say("No.")
    assert [record["messages"] for record in database.new_records()] == [session.messages[-2:]]


def test_sub_agents_know_their_parent_and_root(path):
    for id, parent in [("ses_1", None), ("ses_2", "ses_1"), ("ses_3", "ses_2")]:
        OpenCodeSession(path, id, parent).say("Done.")
    assert [(e.type, e.parent, e.family) for e in of_type(stored(path), "wait", "end")] == [
        ("wait", None, "ses_1"),
        ("end", "ses_1", "ses_1"),
        ("end", "ses_2", "ses_1"),
    ]


def test_a_closed_database_is_left_as_it_is(path):
    worked(path).database.close()
    before = path.read_bytes()
    assert records_of(stored(OpenCodeDatabase.holding(path)))[0].steps == 3
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_a_copy_of_an_open_database_is_read_with_its_log_and_left_as_it_is(path, tmp_path_factory):
    session, copy = worked(path), tmp_path_factory.mktemp("copy")
    for suffix in ("", "-wal"):
        shutil.copy(f"{path}{suffix}", copy / f"a.db{suffix}")
    before = {file: file.read_bytes() for file in copy.iterdir()}
    assert once(stored(OpenCodeDatabase.holding(copy / "a.db-wal"))) == events_in(session.export())
    assert {file: file.read_bytes() for file in copy.iterdir()} == before


def test_no_other_table_is_read(path, monkeypatch):
    worked(path).database.close()
    tables, connect = set(), sqlite3.connect

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_authorizer(lambda action, table, *_: action == sqlite3.SQLITE_READ and tables.add(table) or 0)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    stored(path)
    assert tables == {"session", "message", "part"}


def test_which_files_belong_to_the_database(path):
    session = worked(path)
    sqlite3.connect(path.with_name("other.db")).executescript("CREATE TABLE session (id); CREATE TABLE part (id)")
    path.with_name("export.json").write_bytes(session.export())
    held = {file.name.removeprefix(path.stem): OpenCodeDatabase.holding(file) for file in path.parent.iterdir()}
    assert held == {".db": path, ".db-wal": path, ".db-shm": path, "other.db": None, "export.json": None}


def test_a_damaged_database_is_one_sentence(tmp_path):
    (path := tmp_path / "opencode.db").write_bytes(b"SQLite format 3\0" + b"x" * 5000)
    with pytest.raises(UserError, match="the OpenCode database cannot be read"):
        stored(OpenCodeDatabase.holding(path))


def test_the_samples_have_their_known_number_of_steps(data):
    with (data / "samples/index.csv").open() as index:
        known = {row["path"]: int(row["steps"]) for row in csv.DictReader(index) if row["path"].startswith("opencode/")}
    found = {name: records_of(events_in((data / "samples" / name).read_bytes()))[0].steps for name in known}
    assert found == known != {}


def captured_hooks(folder):
    return heard(*map(json.loads, (folder / "hooks.jsonl").read_text().splitlines()))


def test_the_captured_database_export_and_hooks_tell_the_same(data):
    folder = data / "captures/opencode"
    exported = events_in((folder / "log/export.json").read_bytes())
    assert once(stored(folder / "log/opencode.db")) == exported
    assert steps(captured_hooks(folder)) == steps(exported)
    [record] = records_of(exported)
    assert (record.steps, [alert.step for alert in record.alerts]) == (9, [9])
    assert dict(record.tokens) == {"input": 15_500, "output": 400, "cache_read": 2000, "cache_write": 0}


@pytest.mark.parametrize("capture", ["subagent", "failed-edit"])
def test_captured_hooks_tell_the_same_as_the_parts_that_were_stored(data, capture):
    folder = data / "captures/opencode" / capture
    updates = [json.loads(line).get("event", {}) for line in (folder / "hooks.jsonl").read_text().splitlines()]
    parts = [update["properties"] for update in updates if update.get("type") == "message.part.updated"]
    logged = once(events_in(as_lines({"timestamp": 1, **part} for part in parts)))
    assert steps(captured_hooks(folder)) == steps(logged) != []


def test_a_captured_sub_agent_ends_with_its_task(data):
    events = captured_hooks(data / "captures/opencode/subagent")
    parent, child = records_of(events)
    assert (parent.steps, parent.state) == (2, "waiting")
    assert (child.parent, child.steps, child.state) == (parent.session, 1, "ended")
    assert [result.child for result in of_type(events, "result")] == [None, child.session, None]


def test_hooks_from_the_prompt_to_the_deletion():
    def event(type, **properties):
        return {"hook": "event", "event": {"type": type, "properties": properties}}

    parts = [{"type": "text", "text": "Go."}, {"type": "file"}, {"type": "text", "text": "Read", "synthetic": True}]
    use = {"sessionID": "s", "callID": "c", "tool": "mcp_search"}
    failed = use | {"type": "tool", "callID": "d", "state": {"status": "error", "input": {}, "error": "Not found"}}
    events = heard(
        event("session.created", info={"id": "s", "directory": "/srv/shop"}),
        {"hook": "chat.message", "input": use, "output": {"message": {"model": {"modelID": "m"}}, "parts": parts}},
        {"hook": "tool.execute.before", "input": use, "output": {"args": {}}},
        {"hook": "tool.execute.after", "input": use, "output": {"content": [{"type": "text", "text": "found"}]}},
        event("message.part.updated", part=failed),
        event("message.part.updated", part={"type": "text", "text": "Agent text"}),
        event("session.compacted", sessionID="s"),
        event("session.error", error={"name": "UnknownError"}),
        event("session.error", sessionID="s", error={"name": "MessageAbortedError"}),
        event("session.idle", sessionID="s"),
        event("session.deleted", info={"id": "s"}),
    )
    kinds = " ".join(getattr(event, "role", event.type) for event in events if event.type != "session")
    assert kinds == "user harness call result call result compaction interruption wait end"
    assert [(r.output, r.status) for r in of_type(events, "result")] == [("found", "ok"), ("Not found", "error")]
    assert [(r.config, r.tags) for r in records_of(events)] == [("opencode/m", {"project": "shop"})]


def test_a_pruned_result_is_cleared_at_the_time_of_its_pruning():
    session = OpenCodeSession().user("Fix it.").run("cat a", "a").run("cat b", "b").run("cat c", "c")
    [tool] = (part for part in session.messages[1]["parts"] if part["type"] == "tool")
    tool["state"]["time"]["compacted"] = session.messages[2]["info"]["time"]["completed"]
    events = [event for event in events_in(session.export()) if event.type in ("call", "compaction")]
    assert [event.type for event in events] == ["call", "call", "compaction", "call"]
    assert events[2].cleared == [events[0].call_id]
