import pytest

from tests.support.engine import events_in, read, records_of
from tests.support.transcript import LONG_AGO, Transcript, stuck


def of_type(log, *types):
    return [event for event in events_in(log.bytes()) if event.type in types]


def test_the_record_of_a_whole_log():
    [record] = records_of(events_in(stuck().bytes()))
    assert (record.session, record.parent, record.source, record.state) == ("stuck-1", None, "log.jsonl", "ended")
    assert (record.config, record.tags, record.steps) == ("claude-code/claude-test", {"project": "shop"}, 8)
    assert (record.started, (record.updated - record.started).seconds) == (LONG_AGO, 16)
    assert dict(record.tokens) == {"input": 80, "output": 160, "cache_read": 800, "cache_write": None}
    assert [alert.step for alert in record.alerts] == [7]


def test_a_reply_of_several_lines_is_one_request_with_the_last_count():
    log = Transcript().say("Looking.", reply="m", output_tokens=1).call("a", "Read", {}, reply="m", output_tokens=1)
    log.call("b", "Read", {}, reply="m", output_tokens=90).say("No response requested.", model="<synthetic>")
    [record] = records_of(events_in(log.bytes()))
    assert (record.tokens.input, record.tokens.output, record.model) == (10, 90, "claude-test")
    assert [usage.context for usage in of_type(log, "usage")] == [110, 110]


@pytest.mark.parametrize(
    ("content", "error", "status", "exit_code", "output"),
    [
        ("fine\n\n<system-reminder>\nBe good.\n</system-reminder>\n", False, "ok", None, "fine"),
        ([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}], False, "ok", None, "a\nb"),
        ("Exit code 3\nboom", True, "error", 3, "boom"),
        ("<tool_use_error>File does not exist.</tool_use_error>", True, "error", None, "File does not exist."),
        ("The user doesn't want to proceed.", True, "declined", None, "The user doesn't want to proceed."),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", True, "cancelled", None, None),
        ("Permission to use Bash has been denied.", True, "blocked", None, None),
        (
            "<persisted-output>\nBig. Full output saved to: /x/7.txt\nhi",
            False,
            "ok",
            None,
            "<persisted-output>\nBig.\nhi",
        ),
    ],
)
def test_results_lose_their_wrappers_and_tell_whose_failure_it_is(content, error, status, exit_code, output):
    [result] = of_type(Transcript().result("a", content, error), "result")
    assert (result.status, result.exit_code) == (status, exit_code)
    assert output is None or result.output == output


def test_two_screenshots_are_different_results():
    log = Transcript()
    for pixels in ("AAAA", "BBBB"):
        log.result(pixels, [{"type": "image", "source": {"data": pixels}}])
    assert len({result.output for result in of_type(log, "result")}) == 2


def test_most_user_lines_are_no_person():
    log = Transcript().user("Fix it.").user("Stop hook feedback:\nno").user("Skill text", isMeta=True)
    log.user("Earlier…", isCompactSummary=True).user("[Request interrupted by user]")
    log.user("<command-name>/exit</command-name>").user("<local-command-stdout>Bye</local-command-stdout>")
    kinds = [getattr(event, "role", event.type) for event in events_in(log.bytes())[1:]]
    assert kinds == ["user", "harness", "harness", "summary", "interruption", "end", "harness"]


def test_a_sub_agent_has_its_own_session_and_its_calls_do_not_count_for_the_parent():
    child = Transcript("root", agent="a1").user("List files.").run("ls")
    child.records.append({"type": "api-request-shape", "sessionId": "root", "agentId": "a1", "shape": {}})
    parent = Transcript("root").call("t", "Task", {"prompt": "List files."})
    parent.line("progress", data={"type": "agent_progress", "message": child.records[1]})
    parent.result("t", "done", toolUseResult={"agentId": "a1"})
    records = records_of(events_in(parent.bytes())) + records_of(events_in(child.bytes()))
    assert [(r.session, r.parent, r.steps) for r in records] == [("root", None, 1), ("root:a1", "root", 1)]
    assert of_type(parent, "result")[0].child == "root:a1"
    assert {event.family for event in events_in(child.bytes())} == {"root"}


def test_compactions_rules_and_tools():
    log = Transcript().line("system", subtype="compact_boundary", compactMetadata={"trigger": "auto", "preTokens": 9})
    log.line("system", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIds": ["a"]})
    tools = [{"name": "Bash", "description": "Runs.", "input_schema": {"type": "object"}}]
    log.line("api-request-shape", shape={"system": [{"type": "text", "text": "Be brief."}], "tools": tools})
    whole, partial, rule, tool = events_in(log.bytes())[1:]
    assert (whole.type, whole.trigger, whole.tokens_before, whole.cleared) == ("compaction", "auto", 9, None)
    assert (partial.cleared, rule.text, tool.name, tool.parameters) == (["a"], "Be brief.", "Bash", {"type": "object"})


def test_stream_json_ends_with_its_result_line():
    log = Transcript().line("system", subtype="init", tools=["Bash"]).run("ls").line("result", subtype="success")
    for record in log.records:
        record["session_id"] = record.pop("sessionId")
        del record["timestamp"], record["uuid"]
    [record] = records_of(events_in(log.bytes()))
    assert (record.session, record.steps, record.state, record.started) == ("session-1", 1, "ended", None)


def streamed(log):
    for record in log.records:
        record["session_id"] = record.pop("sessionId")
    return log


def totals(record):
    return (record.tokens.input, record.tokens.output, record.tokens.cache_read, record.tokens.cache_write)


def test_a_result_line_adds_what_the_lines_of_its_run_did_not_tell():
    log = Transcript()
    for run in (1, 2):
        log.line("system", subtype="init").say("Done.", output_tokens=1)
        usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": 50}
        log.line("result", subtype="success", usage=usage, total_cost_usd=run)
    [record] = records_of(events_in(streamed(log).bytes()))
    assert totals(record) == (20, 100, 200, None)
    assert (record.cost_usd, record.unpriced_models) == (2, [])


def test_each_run_of_a_stream_without_usage_has_the_totals_of_its_result_line():
    log = b""
    for number in (1, 2):
        run = Transcript(f"run-{number}").say("Done.", usage=None)
        run.line("result", usage={"input_tokens": number, "output_tokens": 7}, total_cost_usd=0.5)
        log += streamed(run).bytes()
    assert [(r.session, r.tokens.input, r.tokens.output, r.cost_usd) for r in records_of(events_in(log))] == [
        ("run-1", 1, 7, 0.5),
        ("run-2", 2, 7, 0.5),
    ]


@pytest.mark.parametrize(("named", "child"), [({}, "root:t"), ({"agent_id": "a1"}, "root:a1")])
def test_a_sub_agent_in_a_stream_ends_with_its_parents_result(named, child):
    log = Transcript("root", live=True).call("t", "Agent", {}).user("List files.").run("ls")
    for record in log.records[1:]:
        record |= {"parent_tool_use_id": "t", **named}
    streamed(log.result("t", "done", tool_use_result={"agentId": "a1"}))
    records = records_of(events_in(log.bytes()))
    assert [(r.session, r.parent, r.steps, r.state) for r in records] == [
        ("root", None, 1, "running"),
        (child, "root", 1, "ended"),
    ]
    assert of_type(log, "result")[-1].child == child


def test_a_sub_agent_in_the_background_ends_with_its_notification():
    log = Transcript("root", live=True).call("t", "Agent", {}).user("List files.")
    log.records[1] |= {"parent_tool_use_id": "t", "agent_id": "a1"}
    log.result("t", "launched", tool_use_result={"agentId": "a1", "status": "async_launched"})
    assert of_type(log, "end") == []
    log.line("system", subtype="task_notification", task_id="a1", status="completed")
    assert [(end.session, end.reason) for end in of_type(log, "end")] == [("root:a1", "completed")]


@pytest.mark.parametrize(
    "trailer",
    [
        "agentId: a1 (for resuming)",
        "agentId: a1 (use SendMessage with to: 'a1')\n<usage>tool_uses: 1\nduration_ms: 457</usage>",
    ],
)
def test_a_sub_agents_result_loses_its_trailer(trailer):
    blocks = [{"type": "text", "text": "Three files."}, {"type": "text", "text": trailer}]
    assert of_type(Transcript().result("t", blocks), "result")[0].output == "Three files."


def test_an_opening_under_the_id_of_the_session_before_gives_no_record_of_its_own():
    log = Transcript("new").line("progress").user("Implement the plan.").run("ls")
    log.line("system", subtype="turn_duration")
    for index in (0, 1, -1):
        log.records[index]["sessionId"] = "old"
    assert [(r.session, r.steps) for r in records_of(events_in(log.bytes()))] == [("new", 1)]
    assert of_type(log, "message")[0].text == "Implement the plan."


def test_an_opening_is_read_at_once_where_the_files_name_confirms_its_id():
    events, _ = read(Transcript("new").line("progress").user("Hello.").bytes(), source="/logs/new.jsonl")
    assert [event.type for event in events] == ["session", "message"]


def test_history_under_an_earlier_id_stays_with_that_session():
    log = Transcript("old").user("One.").run("ls").bytes() + Transcript("new").user("Two.").work(2).bytes()
    assert [(r.session, r.steps) for r in records_of(events_in(log))] == [("old", 1), ("new", 2)]


def test_the_cache_that_is_kept_for_an_hour():
    usage = {"cache_creation_input_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 4}}
    [event] = of_type(Transcript().say("Hi.", usage=usage), "usage")
    assert (event.cache_write, event.cache_write_1h, event.context) == (9, 4, 9)


def test_rule_files():
    log = Transcript().user("Go.")
    log.line("attachment", attachment={"type": "instructions", "files": [{"path": "CLAUDE.md", "content": "A"}]})
    log.line("attachment", attachment={"type": "nested_memory", "path": "x/CLAUDE.md", "content": {"content": "B"}})
    log.line("attachment", attachment={"type": "prompt_snapshot", "systemPrompt": ["C", "D"]})
    rules = {rule.name: rule.text for rule in of_type(log, "rule")}
    assert rules == {"CLAUDE.md": "A", "x/CLAUDE.md": "B", "system prompt": "C\nD"}


def test_a_queued_prompt_is_heard_once_when_it_is_delivered():
    log = Transcript()

    def queue(operation, **fields):
        return log.line("queue-operation", operation=operation, **fields)

    queue("enqueue", content="Next turn.")
    queue("dequeue").user("Next turn.")
    queue("enqueue", content="Taken back.")
    queue("popAll")
    queue("enqueue", content="<task-notification>").user("<task-notification>")
    queue("enqueue", content="In mid-turn.").say("Working.")
    queue("remove").line("attachment", attachment={"type": "queued_command", "prompt": "In mid-turn."})
    log.line("attachment", attachment={"type": "queued_command", "prompt": "Only attached."})
    assert [(message.role, message.text) for message in of_type(log, "message")] == [
        ("user", "Next turn."),
        ("harness", "<task-notification>"),
        ("agent", "Working."),
        ("user", "In mid-turn."),
        ("user", "Only attached."),
    ]


def test_a_question_waits_for_its_answer():
    log = Transcript(live=True).call("q", "AskUserQuestion", {})
    assert records_of(events_in(log.bytes()))[0].state == "waiting"
    assert records_of(events_in(log.result("q", "Yes.").bytes()))[0].state == "running"


# Input, output, cache read and cache write, by `ccusage daily --offline --json` (20.0.24) on each file alone.
# Its `progress` lines were taken out first: ccusage counts the sub-agents' requests that they repeat for the parent.
CCUSAGE = {
    "first": (35, 23497, 567371, 45690),
    "fork-of-first": (52, 48200, 1140139, 74669),
    "258c7280-ae70-4798-800f-63464d01a85d": (180, 38899, 14771617, 349474),
    "agent-a881341": (15, 3, 34159, 42176),
    "agent-acompact-fffbd0": (3, 6, 166758, 2487),
    "ae4a77f8-aedd-4bc1-888f-c94edc91af04": (242, 49467, 16553628, 237121),
    "agent-aac57f5": (2408, 7, 29274, 18814),
    "agent-acompact-946d2b": (3, 8, 17842, 121689),
    "fa812bfe-b295-4cca-9c2f-fdf01028cb46": (1502, 36256, 15373675, 260212),
    "agent-a93ccab": (70, 28, 329070, 45621),
    "agent-aa84377": (52, 17, 306055, 52562),
    "agent-acompact-70d8e7": (3, 6, 166873, 2414),
    "short": (3, 13, 11515, 13835),
    "tool_heavy": (54, 212, 88231, 17696),
}


def test_tokens_equal_those_of_ccusage(data):
    # ccusage reads transcripts only, so the stream that lies in the top folder is left out.
    logs = {file.stem: events_in(file.read_bytes()) for file in (data / "samples/claude-code").glob("*/**/*.jsonl")}
    assert {name: totals(*records_of(events)) for name, events in logs.items()} == CCUSAGE


def test_the_total_equals_that_of_ccusage_with_the_fork_counted_once(cli, data):
    samples = data / "samples/claude-code"
    total = cli.lines("usage", "--json", samples / "forked", samples / "spotter")[-1]
    assert total["tokens"] == {"input": 4587, "output": 173_122, "cache_read": 48_988_836, "cache_write": 1_238_770}
