"""Where a harness's log is cut for a replay. tests/harnesses has the real harnesses resume from such logs."""

import gzip
import json
from datetime import UTC, datetime

import pytest

from stallwatch.batch.attribution.runners import why_not_replayable
from stallwatch.batch.attribution.runners.conversations.claude_code import Transcript
from stallwatch.batch.attribution.runners.conversations.codex import Rollout
from stallwatch.batch.attribution.runners.conversations.cutting import as_lines
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.sources.intake import Intake
from stallwatch.monitor.sources.readers.log import LogReader

THREAD = "01a2cc08-21bb-7d72-b8a7-05ffeb72f78b"
REPORT = "<task-notification>\n<task-id>a1</task-id>\n<tool-use-id>spawn</tool-use-id>\n</task-notification>"
ANSWER = "Message Type: FINAL_ANSWER\nTask name: /root\nSender: /root/kid\nPayload:\n"


def saved(file, records):
    now = datetime.now(UTC)
    reader = LogReader(str(file), Intake(b""))
    file.write_bytes(as_lines(records))
    return Trajectory.of([*reader.feed(file.read_bytes(), now), *reader.finish(now)])


@pytest.fixture
def claude_run(tmp_path):
    def call(id, reply, tool="Bash"):
        return id, "assistant", reply, [{"type": "tool_use", "id": id, "name": tool, "input": {"command": id}}]

    def result(id):
        return (
            f"{id} done",
            "user",
            None,
            [{"type": "tool_result", "tool_use_id": id, "content": "TOKEN=hunter2hunter2"}],
        )

    lines = [
        ("prompt", "user", None, "Fix it."),
        call("spawn", "r1", "Agent"),
        result("spawn"),
        ("thought", "assistant", "r2", [{"type": "thinking", "thinking": "Two at once."}]),
        call("a", "r2"),
        call("b", "r2"),
        result("b"),
        result("a"),
        ("report", "user", None, REPORT),
        ("closing", "assistant", "r3", [{"type": "text", "text": "Fixed."}]),
        ("second prompt", "user", None, "Tidy up."),
        call("c", "r4"),
        result("c"),
    ]
    parents = [None, *(line[0] for line in lines)]
    records = [
        {"sessionId": "s", "uuid": name, "parentUuid": parent, "type": role}
        | {"message": {"id": reply, "role": role, "content": content}}
        for (name, role, reply, content), parent in zip(lines, parents, strict=False)
    ]
    return saved(tmp_path / "s.jsonl", [*records, {"type": "last-prompt", "sessionId": "s", "leafUuid": "c done"}])


def names_in(lines):
    assert [line["parentUuid"] for line in lines] == [None, *(line["uuid"] for line in lines[:-1])]
    return ["report" if line["message"]["content"] == REPORT else line["uuid"] for line in lines]


@pytest.mark.parametrize(
    ("prefix", "is_last", "ending"),
    [
        (0, False, ["prompt"]),
        (1, False, ["spawn", "spawn done", "report"]),
        (2, False, ["thought", "a", "a done", "report"]),
        (3, True, ["a", "b", "b done", "a done", "report"]),
        (3, False, ["a done", "report", "closing", "second prompt"]),
        (4, True, ["second prompt", "c", "c done"]),
    ],
)
def test_a_transcript_ends_with_what_the_model_had_read_and_its_sub_agents_report(claude_run, prefix, is_last, ending):
    names = names_in(Transcript(claude_run).after(prefix, is_last))
    assert names[-len(ending) :] == ending
    assert names.count("report") == min(prefix, 1)


def test_a_log_that_is_packed_or_half_written_serves_and_one_that_is_gone_is_written_from_events(claude_run, tmp_path):
    (packed := tmp_path / "s.jsonl.gz").write_bytes(gzip.compress((tmp_path / "s.jsonl").read_bytes() + b'{"type'))
    claude_run.facts["source"] = str(packed)
    assert "hunter2" in json.dumps(Transcript(claude_run).after(4, True))
    packed.unlink()
    written = Transcript(claude_run)
    lines = written.after(3, False)
    assert (written.is_original, len(names_in(lines)), lines[-1]["message"]["content"]) == (False, 8, "Tidy up.")
    assert "hunter2" not in json.dumps(lines)


@pytest.fixture
def codex_run(tmp_path):
    def item(kind, **fields):
        return {"type": "response_item", "payload": {"type": kind, **fields}}

    def said(text, kind="message", **fields):
        return item(kind, content=[{"type": "input_text", "text": text}], **fields)

    def called(id, name, output, **arguments):
        yield item("function_call", call_id=id, name=name, arguments=json.dumps(arguments))
        yield item("function_call_output", call_id=id, output=output)

    def ran(command):
        done = {"type": "CommandExecution", "id": f"exec-{command}", "command": command, "exit_code": 0}
        return {"type": "event_msg", "payload": {"type": "item_completed", "item": done | {"aggregated_output": "ok"}}}

    records = [
        {"type": "session_meta", "payload": {"id": THREAD, "model_provider": "own", "history_mode": "paginated"}},
        {"type": "event_msg", "payload": {"type": "thread_settings_applied", "thread_settings": {}}},
        said("Fix it.", role="user"),
        item("reasoning", summary=[]),
        item("custom_tool_call", call_id="script", name="exec", input="for (const cmd of ['ls', 'pwd']) …"),
        ran("ls"),
        ran("pwd"),
        item("custom_tool_call_output", call_id="script", output="Script completed"),
        *called("spawn", "spawn_agent", '{"task_name":"/root/kid"}', task_name="kid"),
        *called("wait", "wait_agent", "Wait completed."),
        said(f"{ANSWER}First.", "agent_message"),
        *called("again", "followup_task", "", target="kid"),
        *called("wait again", "wait_agent", "Wait completed."),
        said(f"{ANSWER}Second.", "agent_message"),
    ]
    return saved(tmp_path / "rollout.jsonl", [record | {"ordinal": number} for number, record in enumerate(records)])


def test_a_script_that_a_prefix_ends_in_is_written_anew(codex_run):
    rollout = Rollout(codex_run)
    header, _, _, script, inner, output = (record["payload"] for record in rollout.after(1, False))
    assert (header["model_provider"], inner["item"]["id"]) == ("stallwatch", "exec-ls")
    assert script["input"] == 'text(await tools.exec_command({"cmd": "ls"}))'
    assert output["output"] == "Process exited with code 0\nOutput:\nok"
    assert [record["ordinal"] for record in rollout.after(1, False)] == list(range(6))
    assert rollout.after(0, False)[-1]["payload"]["role"] == "user"
    assert rollout.after(2, False)[3]["payload"]["input"].startswith("for (const")


def test_a_sub_agents_answer_is_moved_up_only_if_the_prefix_has_given_it_that_task(codex_run):
    def answers(prefix):
        text = json.dumps(Rollout(codex_run).after(prefix, False))
        return [text.count(word) for word in ("First.", "Second.")]

    assert [answers(prefix) for prefix in range(2, 6)] == [[0, 0], [1, 0], [1, 0], [1, 1]]


def test_the_log_alone_tells_why_a_session_cannot_be_replayed(codex_run):
    assert why_not_replayable(codex_run) is None
    codex_run.prompts.clear()
    assert why_not_replayable(codex_run) == "its log lacks the first prompt"
    codex_run.facts["harness"] = "goose"
    assert why_not_replayable(codex_run) == "no built-in runner replays its harness, goose"
