"""The places where ATIF's writers put calls, results and cache writes."""

import json

import pytest

from stallwatch.monitor.sources.readers.unread import Unread
from tests.support.engine import events_in, read, records_of
from tests.support.runs import of_type
from tests.support.trajectory import document, trajectory, turn


def calling(*ids):
    calls = [{"tool_call_id": id, "function_name": "exec", "arguments": {"command": f"cat {id}"}} for id in ids]
    return {"source": "agent", "message": "", "tool_calls": calls}


def seen(text, **fields):
    return {"observation": {"results": [{"content": text, **fields}]}}


ANSWERS = {
    "by the turn's extra": lambda id, text: {"message": text, **seen(text), "extra": {"tool_call_id": id}},
    "only in the message": lambda id, text: {"message": text, "extra": {"tool_call_id": id}},
    "by source_call_id": lambda id, text: {"message": "Tool result", **seen(text, source_call_id=id)},
    "by the result's extra": lambda id, text: {"message": text, **seen(text, extra={"tool_use_id": id})},
    "by order": lambda _, text: {"message": text, **seen(text)},
}


@pytest.mark.parametrize("source", ["agent", "user", "system", "tool"])
@pytest.mark.parametrize("style", ANSWERS)
def test_a_result_in_a_turn_of_its_own_answers_its_call_and_is_no_speech(style, source):
    def answer(id):
        return {"source": source, **ANSWERS[style](id, f"text of {id}")}

    turns = [calling("a"), answer("a"), calling("b", "c"), answer("b"), answer("c"), calling("a"), answer("a")]
    events = events_in(document(trajectory(*turns)))
    assert of_type(events, "result", "call_id", "output") == [(id, f"text of {id}") for id in "abca"]
    spoken = [(event.role, event.text) for event in events if event.type == "message"]
    assert set(spoken) <= {("user", "Build it."), ("agent", "Tool result")}


def test_calls_in_turns_of_their_own_wait_for_results_that_come_later_in_any_order(agent):
    answers = [
        {"source": "agent", "message": id, "extra": {"tool_call_id": id, "is_error": id == "b"}} for id in "dcba"
    ]
    events = events_in(document(trajectory(*map(calling, "abcd"), *answers)))
    for event in events:
        agent.apply(event)
    pairs = [step.exchange for step in agent.steps]
    assert [(pair.output, pair.result.status) for pair in pairs] == [
        ("a", None),
        ("b", "error"),
        ("c", None),
        ("d", None),
    ]


def test_a_result_may_come_with_the_next_call():
    second = calling("b") | seen("text of a", source_call_id="a")
    assert of_type(events_in(document(trajectory(calling("a"), second))), "result", "call_id", "output") == [
        ("a", "text of a")
    ]


@pytest.mark.parametrize(
    "message",
    [
        "I build it.\n<function=execute_bash>\n<parameter=command>make</parameter>\n</function>",
        json.dumps({"analysis": "", "commands": [{"keystrokes": "make\n", "duration": 1}], "task_complete": False}),
        '<response><commands><keystrokes duration="1">make\n</keystrokes></commands></response>',
        "THOUGHT: I build it.\n\n```bash\nmake\n```",
    ],
)
def test_commands_that_are_kept_in_the_message_are_steps_and_can_loop(message):
    reply = {"source": "agent", "message": message, **seen("make: *** No rule to make target.")}
    [record] = records_of(events_in(document(trajectory(*[reply] * 8))))
    assert record.steps == 8
    assert "`make`" in record.alerts[0].why


def test_a_reply_that_was_not_run_and_a_command_in_prose_are_no_steps():
    broken = {"message": '{"commands": [{"keystrokes": "ls"}]}', **seen("Previous response had parsing errors: …")}
    prose = {"message": "Run this:\n```bash\nmake\n```"}
    turns = [{"source": "agent", **reply} for reply in (broken, broken, broken, prose)]
    assert records_of(events_in(document(trajectory(*turns))))[0].steps == 0


def test_commands_in_an_unknown_notation_are_refused():
    reply = {"source": "agent", "message": "ACTION: make", **seen("no rule")}
    with pytest.raises(Unread, match="ATIF trajectory of my-agent with results but no tool calls"):
        read(document(trajectory(reply, reply, reply)))


@pytest.mark.parametrize(
    "name", ["cache_creation_input_tokens", "cache_write_input_tokens", "cache_write_tokens", "input_cache_creation"]
)
@pytest.mark.parametrize(
    ("agent_name", "prompt", "fresh"), [("codex", 100, 20), ("opencode", 100, 70), ("another", 40, 10)]
)
def test_cache_writes_count_under_each_name_whether_the_prompt_holds_them_or_not(name, agent_name, prompt, fresh):
    metrics = {"prompt_tokens": prompt, "cached_tokens": 30, "extra": {name: 50}}
    totals = {"total_prompt_tokens": prompt, "total_cached_tokens": 30, "extra": {f"total_{name}": 50}}
    by_turn = trajectory(turn("ls") | {"metrics": metrics}, agent={"name": agent_name})
    in_all = trajectory(turn("ls") | {"metrics": None}, agent={"name": agent_name}, final_metrics=totals)
    for run in (by_turn, in_all):
        [record] = records_of(events_in(document(run)))
        assert (record.tokens.input, record.tokens.cache_read, record.tokens.cache_write) == (fresh, 30, 50)


def test_the_dearer_kinds_of_tokens_are_kept():
    extra = {"cache_creation_input_tokens": 50, "cache_creation": {"ephemeral_1h_input_tokens": 40}, "speed": "fast"}
    events = events_in(document(trajectory(turn("ls") | {"metrics": {"prompt_tokens": 100, "extra": extra}})))
    assert of_type(events, "usage", "cache_write_1h", "tier") == [(40, "fast")]


def test_ids_are_those_that_the_first_release_stored():
    assert events_in(document(trajectory(turn("ls"))))[-1].id == "a2c0064fdac91662.3.result0"
