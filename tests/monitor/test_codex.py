import csv
import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.monitor.sources.harnesses.codex.tools import result_of
from stallwatch.monitor.sources.hooks import hook_events
from tests.support.engine import INTAKE, NOW, events_in, read, records_of

THREAD = "01a00000-0002-7000-8000-000000000000"
EARLIER = "01a00000-0001-7000-8000-000000000000"
LATER = "01a00000-0003-7000-8000-000000000000"
PATCH = '*** Begin Patch\n*** Update File: a.py\n@@\n-print("größe")\n+pass\n*** End Patch\n'
NO_MATCH = "apply_patch verification failed: Failed to find expected lines in a.py"


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


class Rollout:
    def __init__(self, id=THREAD, **meta):
        self.records = []
        git = {"commit_hash": "abc123", "repository_url": "https://example.org/shop.git"}
        self.line("session_meta", id=id, cwd="/srv/shop", git=git, base_instructions={"text": "Fix code."}, **meta)

    def line(self, kind, **payload):
        minute, second = divmod(len(self.records), 60)
        self.records.append(
            {"timestamp": f"2026-05-31T23:{45 + minute}:{second:02}Z", "type": kind, "payload": payload}
        )
        return self

    def item(self, type, **fields):
        return self.line("response_item", type=type, **fields)

    def event(self, type, **fields):
        return self.line("event_msg", type=type, **fields)

    def message(self, role, *texts, **fields):
        return self.item("message", role=role, content=[{"type": "input_text", "text": t} for t in texts], **fields)

    def turn(self, id=LATER):
        self.event("task_started", turn_id=id, model_context_window=9000)
        return self.line("turn_context", turn_id=id, model="gpt-test").message("user", "Fix it.")

    def call(self, id, tool="exec_command", **args):
        return self.item("function_call", call_id=id, name=tool, arguments=json.dumps(args))

    def output(self, id, text="", ending="exited with code 0"):
        header = f"Chunk ID: {len(self.records):06x}\nWall time: 0.1 seconds\nProcess {ending}\nOutput:\n"
        return self.item("function_call_output", call_id=id, output=header + text)

    def run(self, command, text="", code=0):
        id = f"call-{len(self.records)}"
        return self.call(id, cmd=command).output(id, text, f"exited with code {code}")

    def tokens(self, total, last):
        usage = [{"input_tokens": n, "cached_input_tokens": n // 10, "output_tokens": n // 100} for n in (total, last)]
        return self.event("token_count", info={"total_token_usage": usage[0], "last_token_usage": usage[1]})

    def script(self, source, *items, error=None):
        id = f"call-{len(self.records)}"
        self.item("custom_tool_call", call_id=id, name="exec", input=source)
        for item in items:
            self.event("item_completed", item={"id": f"exec-{len(self.records)}", **item})
        texts = [f"Script {'failed' if error else 'completed'}\nWall time 0.1 seconds\nOutput:\n"]
        texts.append(f"Script error:\n{error}" if error else "done")
        return self.item(
            "custom_tool_call_output", call_id=id, output=[{"type": "input_text", "text": t} for t in texts]
        )

    def events(self, *types):
        return [event for event in events_in(lines(*self.records)) if not types or event.type in types]

    def record(self):
        [record] = records_of(self.events())
        return record


def command(script, cwd="/srv/shop"):
    fields = {"command": ["/bin/bash", "-lc", script], "cwd": f"file://{cwd}", "aggregated_output": "out"}
    return {"type": "CommandExecution", "exit_code": 0, **fields}


def exec_run(*commands, total=1000):
    records = [{"type": "thread.started", "thread_id": THREAD}, {"type": "turn.started"}]
    for number, script in enumerate(commands):
        item = {"id": f"item_{number}", "type": "command_execution", "command": f"/bin/zsh -lc '{script}'"}
        records.append({"type": "item.started", "item": item | {"status": "in_progress", "exit_code": None}})
        records.append({"type": "item.completed", "item": item | {"aggregated_output": "no", "exit_code": 2}})
    usage = {"input_tokens": total, "cached_input_tokens": 100, "output_tokens": 10}
    return [*records, {"type": "turn.completed", "usage": usage}]


ROLLOUT = lines(*Rollout().turn().run("ls", "größe.py").tokens(1000, 1000).run("make", "no rule", 2).records)
EXEC = lines(*exec_run("ls", "make"))


def hooked(*payloads):
    drafts = [draft for n, payload in enumerate(payloads) for draft in hook_events("codex", payload, NOW, str(n))]
    return list({(draft["session"], draft["id"]): INTAKE.admit(draft, NOW) for draft in drafts}.values())


def hook(name, **fields):
    return {"session_id": THREAD, "hook_event_name": name, "cwd": "/srv/shop", "model": "gpt-test", **fields}


def test_a_rollout_tells_its_facts_and_its_loop():
    log = Rollout().turn()
    for _ in range(4):
        log.run("make", "no rule", 2).event("exec_command_end", call_id="mirror", exit_code=2)
    record = log.event("task_complete").record()
    assert (record.session, record.config, record.tags) == (THREAD, "codex/gpt-test", {"project": "shop"})
    assert (record.base_commit, record.steps, record.state, len(record.alerts)) == ("abc123", 4, "waiting", 1)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Exit code: 1\nWall time: 0 seconds\nTotal output lines: 9\nOutput:\nno", {"output": "no", "exit_code": 1}),
        ('{"output": "ok", "metadata": {"exit_code": 0, "duration_seconds": 0.1}}', {"output": "ok", "exit_code": 0}),
        ("Wall time: 5 seconds\nProcess running with session ID 7\nOutput:\nExit code: 1", {"output": "Exit code: 1"}),
        (NO_MATCH, {"status": "error"}),
        ("Command blocked by PreToolUse hook: no", {"status": "blocked"}),
        ("exec command rejected by user", {"status": "declined"}),
        ("Wall time: 3.0 seconds\naborted by user", {"status": "cancelled"}),
        ('{"agent_id": "child", "nickname": "Ada"}', {"child": "child"}),
        ("Plan updated", {}),
    ],
)
def test_an_answer_loses_its_wrapper(answer, expected):
    assert {name: value for name, value in result_of(answer).items() if value is not None} == {
        "output": answer
    } | expected


@given(st.text(), st.integers(-255, 255))
def test_any_output_comes_out_of_its_wrapper_unchanged(text, code):
    wrapped = f"Chunk ID: 0a\nWall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{text}"
    assert result_of(wrapped) == {"output": text, "exit_code": code}


def test_polling_a_running_command_is_no_loop():
    log = Rollout().turn().call("start", cmd="make").output("start", ending="running with session ID 7")
    for n in range(8):
        log.call(f"poll-{n}", "write_stdin", session_id=7, chars="").output(
            f"poll-{n}", "", "running with session ID 7"
        )
    assert (log.record().steps, log.record().alerts) == (9, [])


def test_calls_of_one_reply_are_a_batch():
    log = Rollout().turn().call("a", cmd="ls").item("web_search_call", status="completed").call("b", cmd="pwd")
    *batch, later = log.output("a").output("b").run("ls").events("call")
    assert [call.reply for call in batch] == [batch[0].reply] * 3 != [later.reply] * 3


def test_arguments_that_are_no_json_are_kept_as_text():
    [call] = Rollout().item("function_call", call_id="a", name="shell", arguments='{"command": ').events("call")
    assert call.args == {"input": '{"command": '}


def test_only_a_persons_words_are_the_users():
    log = Rollout().message("user", "# AGENTS.md instructions for /srv", "<environment_context>x", "<task>Go</task>")
    log.message("user", "<novelty>", internal_chat_message_metadata_passthrough={"content_item_kinds": ["novelty"]})
    log.message("developer", "<skills_instructions>x", "Try another way.").event("turn_aborted", reason="interrupted")
    assert [event.text for event in log.events("message") if event.role == "user"] == ["<task>Go</task>"]
    assert [rule.name for rule in log.events("rule")] == ["system prompt", "AGENTS.md", "skills_instructions"]
    assert log.events()[-1].type == "interruption"


def test_token_counts_are_cumulative_may_repeat_and_may_begin_anew():
    log = Rollout().turn().event("token_count", info=None).tokens(1000, 1000).tokens(1000, 1000).tokens(3000, 2000)
    usages = log.tokens(500, 500).events("usage")
    assert [(u.input, u.cache_read, u.output) for u in usages] == [(900, 100, 10), (1800, 200, 20), (450, 50, 5)]


def test_a_request_that_is_recorded_twice_counts_once():
    usage = {"input_tokens": 1000, "cached_input_tokens": 100, "cache_write_input_tokens": 50, "output_tokens": 10}
    log = Rollout().turn().line("token_usage_record", response_id="resp-1", usage=usage).tokens(1000, 1000)
    [request] = log.events("usage")
    assert (request.reply, request.model, request.input, request.context) == ("resp-1", "gpt-test", 850, 1000)


def test_a_compactions_history_is_no_new_step():
    log = Rollout().turn().run("ls")
    log.line("compacted", message="So far", replacement_history=[record["payload"] for record in log.records])
    assert [event.type for event in log.turn().events("call", "compaction")] == ["call", "compaction"]


def forked(**meta):
    log = Rollout(forked_from_id=EARLIER, **meta)
    log.records += Rollout(EARLIER).turn(EARLIER).run("ls").tokens(1000, 1000).records
    return log.turn().run("pwd").tokens(3000, 2000).event("task_complete").record()


def test_a_fork_has_the_steps_that_it_copied_but_not_their_tokens():
    record = forked()
    assert (record.session, record.parent, record.steps, record.tokens.input) == (THREAD, None, 2, 1800)


def test_a_sub_agent_has_neither_from_its_parent():
    record = forked(source={"subagent": {"thread_spawn": {"parent_thread_id": EARLIER}}})
    assert (record.parent, record.steps, record.tokens.input, record.state) == (EARLIER, 1, 1800, "ended")


def test_joined_files_are_two_sessions():
    log = lines(*Rollout().run("ls").records, *Rollout(LATER).run("ls").run("pwd").records)
    assert [(record.session, record.steps) for record in records_of(events_in(log))] == [(THREAD, 1), (LATER, 2)]


def test_in_code_mode_the_inner_calls_are_the_steps():
    edit = {"type": "FileChange", "changes": {"a.py": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n"}}}
    log = Rollout(history_mode="paginated").script("…", command("ls"), command("ls", "/srv/my%20lib"), edit)
    log.script("text(1 + 1)").call("wait", "wait", cell_id="1").item("function_call_output", call_id="wait", output="")
    assert [call.args for call in log.events("call")] == [
        {"cmd": "ls"},
        {"cmd": "ls", "workdir": "/srv/my lib"},
        {"input": "*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch\n", "hunk_starts": [1]},
    ]


@pytest.mark.parametrize("literal", [json.dumps(PATCH), f"`{PATCH}`"])
def test_a_scripts_refused_patch_is_a_step_and_the_same_one_as_its_hooks(literal):
    source = f'const patch = {literal}; await tools.exec_command({{"cmd": "ls"}}); await tools.apply_patch(patch)'
    log = Rollout(history_mode="paginated").script(source, command("ls"), error=NO_MATCH)
    call, result = log.events("call", "result")[-2:]
    assert (call.tool, call.args, result.status) == ("apply_patch", {"input": PATCH}, "error")
    hooks = hooked(hook("PreToolUse", tool_name="apply_patch", tool_input={"command": PATCH}, tool_use_id="exec-x"))
    assert [record.steps for record in records_of(log.events() + hooks)] == [2]


@pytest.mark.parametrize("error", ["SyntaxError: Unexpected end", "TypeError: tools.run is not a function"])
def test_a_script_that_breaks_before_any_call_is_a_failed_step_and_can_loop(error):
    log = Rollout(history_mode="paginated").turn()
    for _ in range(6):
        log.script('tools.run({cmd: "ls"', error=error)
    call, result = log.events("call", "result")[:2]
    assert (call.tool, result.call_id, result.status, result.output) == ("exec", call.call_id, "error", error)
    [record] = records_of(events_in(lines(*log.records)))
    assert (record.steps, [alert.kind for alert in record.alerts]) == (6, ["stuck"])


def test_an_early_rollout_without_envelopes_is_read_as_codex():
    header = {"id": THREAD, "timestamp": "2025-08-01T10:00:00Z", "instructions": None}
    items = [record["payload"] for record in Rollout().message("user", "Fix it.").run("make", "no rule", 2).records[1:]]
    facts, _, _, result = events_in(lines(header, {"record_type": "state"}, *items))
    assert (facts.session, facts.harness, result.output, result.exit_code) == (THREAD, "codex", "no rule", 2)


def test_a_script_that_breaks_after_a_call_adds_no_step():
    log = Rollout(history_mode="paginated").script("…", command("ls"), error="Error: late")
    assert [event.tool for event in log.events("call")] == ["exec_command"]


def test_each_request_has_the_tier_that_was_last_applied_and_its_id_is_as_without():
    def usage(*settings):
        log = Rollout().turn()
        for number, applied in enumerate(settings, 1):
            if applied is not None:
                log.event("thread_settings_applied", thread_settings=applied)
            log.tokens(1000 * number, 1000)
        return log.events("usage")

    tiered = usage(None, {"service_tier": "priority"}, None, {"model": "gpt-test"})
    assert [event.tier for event in tiered] == [None, "priority", "priority", None]
    assert [event.id for event in tiered] == [event.id for event in usage(None, None, None, None)]


def test_where_a_log_hides_the_inner_calls_the_script_is_the_step():
    call, result = Rollout().script("text(1)").events("call", "result")
    assert (call.tool, call.args, result.output.strip()) == ("exec", {"input": "text(1)"}, "done")


def test_exec_output_gives_each_item_once_without_its_shell():
    _, call, result, usage, end = events_in(lines(*exec_run("cd src && make")))
    assert (call.args, result.call_id, result.exit_code) == ({"cmd": "cd src && make"}, call.call_id, 2)
    assert (usage.input, usage.cache_read, end.type) == (900, 100, "end")


@pytest.mark.parametrize("one_file", [True, False])
def test_a_resumed_exec_run_adds_its_steps_and_replaces_the_total(one_file):
    runs = [lines(*exec_run("ls", "make")), lines(*exec_run("pwd", total=3000))]
    [record] = records_of([event for log in ([b"".join(runs)] if one_file else runs) for event in events_in(log)])
    assert (record.steps, record.tokens.input) == (3, 2900)


def test_exec_edits_without_a_diff_are_not_taken_for_one_edit():
    edit = {"type": "file_change", "changes": [{"path": "a.py", "kind": "update"}], "status": "completed"}
    edits = [{"type": "item.completed", "item": {"id": f"item_{n}", **edit}} for n in range(12)]
    [record] = records_of(events_in(lines(exec_run()[0], *edits)))
    assert (record.steps, record.alerts) == (12, [])


def test_a_hook_after_a_tool_makes_up_for_a_lost_one_before_it():
    tool = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "a"}
    before, after = hook("PreToolUse", **tool), hook("PostToolUse", **tool, tool_response="Exit code: 1\nOutput:\n")
    assert hooked(before, after) == hooked(after)
    assert hooked(after)[-1].output == "Exit code: 1\nOutput:\n"


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("UserPromptSubmit", ["message"]),
        ("PreCompact", []),
        ("PostCompact", ["compaction"]),
        ("SessionStart", []),
        ("Interrupt", ["interruption"]),
        ("Stop", ["wait"]),
        ("SubagentStop", []),
        ("SessionEnd", ["end"]),
    ],
)
def test_hooks_tell_how_a_session_goes(name, types):
    events = hooked(hook(name, prompt="Go", source="compact", last_assistant_message="Done"))
    assert [event.type for event in events if event.type != "session"] == types


def test_every_sample_has_its_known_number_of_steps(data):
    with (data / "samples/index.csv").open() as index:
        steps = {row["path"]: int(row["steps"]) for row in csv.DictReader(index) if row["path"].startswith("codex")}
    found = {path: Counter(e.type for e in events_in((data / "samples" / path).read_bytes()))["call"] for path in steps}
    assert found == steps != {}


def captured(folder):
    logs = [event for path in sorted(folder.glob("log/*")) for event in read(path.read_bytes())[0]]
    return logs, hooked(*map(json.loads, (folder / "hooks.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("name", ["", "code-mode"])
def test_a_captured_run_has_its_steps_tokens_and_loop(data, name):
    [record] = records_of(captured(data / "captures/codex" / name)[0])
    assert (record.steps, [alert.step for alert in record.alerts]) == (9, [9])
    assert (record.tokens.input, record.tokens.cache_read, record.tokens.output) == (15_500, 2000, 400)


@pytest.mark.parametrize("name", ["", "code-mode", "subagent", "failed-edit"])
def test_captured_hooks_and_logs_agree(data, name):
    def told(events):
        calls = {(e.session, e.parent, e.call_id) for e in events if e.type == "call"}
        prompts = {(e.session, e.text) for e in events if e.type == "message" and e.role == "user"}
        # No hook follows a patch that does not apply.
        results = {
            (e.session, e.call_id, e.output, e.child) for e in events if e.type == "result" and e.status != "error"
        }
        return calls, prompts, results

    logs, hooks = captured(data / "captures/codex" / name)
    assert told(hooks) == told(logs) and told(logs)[0]
    steps = [{r.session: r.steps for r in records_of(events)} for events in (logs, hooks + logs, logs + hooks)]
    assert steps[0] == steps[1] == steps[2]


@pytest.mark.parametrize("is_in_the_turn_s_end", [True, False])
def test_a_turn_that_has_died_of_the_api_is_blocked(is_in_the_turn_s_end):
    error = {"message": "You've hit your usage limit."}
    log = Rollout().turn()
    if is_in_the_turn_s_end:
        log.event("task_complete", error=error)
    else:
        log.event("error", **error).event("task_complete")
    assert (log.record().blocked.pattern, log.record().blocked.cause) == ("api_error", "rate_limit")
