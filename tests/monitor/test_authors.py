"""Who wrote a prompt, as logs and hooks tell it, and whose prompt lifts a stop."""

import json
from datetime import timedelta

import pytest

from stallwatch.monitor.events import MARK
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.merger import Merger
from stallwatch.monitor.policy.texts import HALTED
from stallwatch.monitor.sources.hooks import hook_events
from tests.monitor.test_codex import EARLIER, Rollout, lines
from tests.support.engine import INTAKE, NOW, Agent, events_in, records_of
from tests.support.steered import Steered


def authors(events):
    merger = Merger("any")
    return [item.author for event in events for item in merger.push(event) if isinstance(item, items.Prompt)]


def at(seconds):
    return (NOW + timedelta(seconds=seconds - 100)).isoformat()


def stopped():
    stop = {"action": "stop", "by": "a test", "expires": "2026-06-02T00:00:00Z", "origin": "monitor"}
    return Steered().emit("signal", time=at(-90), **stop).receives("delivered")


@pytest.mark.parametrize(
    ("text", "fields", "expected"),
    [
        ("Go on.", {"entrypoint": "cli", "promptSource": "typed", "origin": {"kind": "human"}}, ["person"]),
        ("Go on.", {"entrypoint": "cli", "promptSource": "queued"}, ["person"]),
        ("Go on.", {"entrypoint": "claude-vscode", "promptSource": "sdk", "origin": {"kind": "human"}}, ["person"]),
        ("Go on.", {"entrypoint": "cli"}, ["person"]),
        ("Go on.", {"entrypoint": "sdk-cli", "promptSource": "sdk"}, ["machine"]),
        ("Go on.", {"entrypoint": "cli", "promptSource": "system"}, ["machine"]),
        ("Go on.", {"entrypoint": "cli", "origin": {"kind": "peer"}}, ["machine"]),
        ("Go on.", {"entrypoint": "cli", "isSidechain": True, "agentId": "a1"}, ["machine"]),
        ('<teammate-message teammate_id="qa">Thanks.</teammate-message>', {"entrypoint": "cli"}, ["machine"]),
        ("Go on.", {"entrypoint": "cli", "promptSource": "system", "isMeta": True}, []),
        ("Go on.", {"entrypoint": "claude-vscode", "promptSource": "sdk"}, ["unclear"]),
        ("Go on.", {}, ["unclear"]),
    ],
)
def test_claude_code_s_transcript_says_who_spoke(text, fields, expected):
    line = {"type": "user", "sessionId": "s", "uuid": "u", "message": {"role": "user", "content": text}, **fields}
    assert authors(events_in(json.dumps(line).encode() + b"\n")) == expected


@pytest.mark.parametrize(
    ("payload", "found", "expected"),
    [
        ({}, None, "unclear"),
        ({"source": "user"}, None, "person"),
        ({"source": "schedule_wakeup"}, {"author": "person"}, "machine"),
        ({"source": "sdk"}, None, "machine"),
        ({"source": "sdk"}, {"headless": False}, "unclear"),
        ({"prompt": "<teammate-message>Thanks.</teammate-message>"}, {"author": "person"}, "machine"),
        ({"prompt": "<ide_opened_file>a.py</ide_opened_file> Go on."}, {"author": "person"}, "person"),
    ],
)
def test_a_hook_s_own_word_counts_before_what_the_forwarder_found(payload, found, expected):
    whole = {"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": "Go on.", **payload}
    drafts = hook_events("claude-code", whole | {"stallwatch": {"speaker": found}}, NOW, "1")
    assert authors(INTAKE.admit(draft, NOW) for draft in drafts) == [expected]


def test_each_turn_of_codex_has_its_own_author():
    log = Rollout(originator="codex_exec", source="exec").message("user", "From an older version.")
    for trigger in ("user", "exec", "composer", "queue"):
        log.event("task_started", turn_attribution={"turn_trigger": trigger}).message("user", f"By {trigger}.")
    assert authors(log.events()) == ["machine", "person", "machine", "person", "machine"]


def test_a_codex_sub_agent_s_task_is_its_parent_s_prompt_and_moves_no_id():
    def note(kind):
        text = {"type": "input_text", "text": f"Message Type: {kind}\nSender: /root\nPayload:\n"}
        return {"content": [text, {"type": "encrypted_content", "encrypted_content": "gAAAA"}]}

    log = Rollout(parent_thread_id=EARLIER).item("agent_message", **note("NEW_TASK")).run("ls")
    log.item("agent_message", **note("MESSAGE"))
    assert [(message.role, message.author) for message in log.events("message")] == [
        ("user", "machine"),
        ("harness", "machine"),
    ]
    without_notes = events_in(lines(*(line for line in log.records if line["payload"].get("type") != "agent_message")))
    assert {event.id for event in without_notes} < {event.id for event in log.events()}


def test_where_no_source_tells_a_headless_agent_is_prompted_by_a_machine():
    agent = Agent().hears("One.").emit("session", headless=True).hears("Two.").hears("Three.", author="person")
    agent.emit("session", headless=False).hears("Four.")
    assert authors(agent.events) == ["unclear", "machine", "person", "unclear"]


@pytest.mark.parametrize(("author", "holds"), [("person", False), ("machine", True), (None, True)])
def test_only_a_person_s_prompt_lifts_a_stop(author, holds):
    assert stopped().hears("Go on.", author=author).signals[0].open == holds


def test_a_script_that_types_one_prompt_again_and_again_lifts_no_stop():
    agent = Steered()
    for _ in range(3):
        agent.is_told("stop")
        for origin in ("hook", "log"):
            agent.hears("continue", author="person", origin=origin)
    assert [signal.open for signal in agent.signals] == [False, False, True]


@pytest.mark.parametrize(("logged", "holds"), [(-0.2, False), (-60, True)])
def test_the_log_may_tell_later_that_a_person_spoke_but_not_by_an_older_prompt(logged, holds):
    agent = stopped().hears("Go on.", origin="hook", time=at(0))
    agent.emit("call", tool="Bash", call_id="1", origin="hook", time=at(1))
    assert agent.hears("Go on.", author="person", origin="log", time=at(logged)).signals[0].open == holds


@pytest.mark.parametrize("by_hook", ["person", None])
def test_the_log_s_copy_of_a_prompt_lifts_no_stop_that_came_after_it(by_hook):
    agent = Steered().hears("Go on.", author=by_hook, origin="hook", time=at(99)).is_told("stop")
    assert agent.hears("Go on.", author="person", origin="log", time=at(99.2)).signals[0].open


def test_a_person_lifts_a_stop_though_the_last_call_had_no_hook():
    agent = stopped().emit("call", tool="write_stdin", call_id="1", origin="log", time=at(0))
    assert not agent.hears("Go on.", author="person", origin="hook", time=at(5)).signals[0].open


@pytest.mark.parametrize("kind", ["interruption", "message"])
def test_a_rule_s_stop_that_is_still_on_its_way_outlasts_the_turn(kind):
    agent = Steered(policy={"rules": [{"name": "halt", "alert": "stuck", "ladder": ["stop"]}]}).loops(7)
    agent.emit(kind, role="user", text="Go on.")
    assert [(signal.action, signal.open) for signal in agent.signals] == [("stop", True)]


def test_an_agent_whose_prompt_was_refused_is_not_silent():
    assert not stopped().hears("Go on.", author="machine", time=at(0)).session.merger.activity.owes_event
    assert Steered().hears("Go on.", author="machine", time=at(0)).session.merger.activity.owes_event


@pytest.mark.parametrize(("error", "state"), [(f"{MARK} {HALTED['stop']}", "waiting"), ("No such file.", "running")])
def test_gemini_cli_s_turn_ends_with_the_call_that_a_stop_refuses(error, state):
    answer = {"functionResponse": {"id": "c", "response": {"error": error}}}
    call = {"id": "c", "name": "read_file", "args": {}, "status": "error", "result": [answer]}
    reply = {"id": "m", "type": "gemini", "timestamp": at(0), "toolCalls": [call]}
    [record] = records_of(events_in(lines({"sessionId": "s", "projectHash": "p"}, reply)))
    assert record.state == state
