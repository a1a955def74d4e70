import pytest

from stallwatch.monitor.sources.readers.log import NotALog
from tests.support.engine import events_in, read, records_of
from tests.support.runs import OPENING, chat, lines, of_type, tool_call
from tests.support.trajectory import document

LS = {"command": "ls"}
DIALECTS = {
    "chat completions": chat("ls")[2:],
    "legacy functions": [
        {"role": "assistant", "content": None, "function_call": tool_call("", "bash", **LS)["function"]},
        {"role": "function", "name": "bash", "content": "ran ls"},
    ],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "c", **tool_call("", "bash", **LS)["function"]},
        {"type": "function_call_output", "call_id": "c", "output": "ran ls"},
    ],
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "bash", "input": LS}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ran ls"}]},
    ],
}


@pytest.mark.parametrize("exchange", DIALECTS.values(), ids=DIALECTS)
def test_every_dialect_shows_the_same_loop_in_every_layout(exchange):
    messages = OPENING + exchange * 8
    events = events_in(document(messages))
    assert of_type(events, "call", "tool", "args") == [("bash", LS)] * 8
    assert of_type(events, "result", "output") == [("ran ls",)] * 8
    assert of_type(events, "message", "role") == [("user",)]
    assert len(records_of(events)[0].alerts) == 1
    for layout in (document({"messages": messages}), lines(*messages), lines(messages), lines({"messages": messages})):
        assert events_in(layout) == events


def test_a_conversation_a_line_is_a_session_each_even_where_they_are_equal():
    conversations = [{"messages": chat("ls"), "model": "model-x", "task_id": 7}] * 2
    for layout in (lines(*conversations), document(conversations)):
        assert [(one.steps, one.model, one.task) for one in records_of(events_in(layout))] == [(1, "model-x", "7")] * 2


def test_the_id_stays_while_it_grows_and_in_a_copy_if_the_first_call_has_a_random_id():
    def session(*commands, source="a.json", **options):
        return read(document(chat(*commands, **options)), source=source)[0][0].session

    assert session("ls") == session("ls", "make") != session("ls", source="b.json")
    assert session("ls", id="call_Zq81LmPe04XwTb7yRc{}") == session("ls", id="call_Zq81LmPe04XwTb7yRc{}", source="b")


def test_the_items_of_one_response_are_a_batch():
    _, call, output = DIALECTS["responses"]
    first, second, third = of_type(events_in(document([*OPENING, call, call, output, output, call])), "call", "reply")
    assert first == second != third


def test_an_anthropic_request_with_usage_errors_and_reminders():
    usage = {"input_tokens": 5, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 5, "output_tokens": 7}
    failure = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "no"}], "is_error": True}
    answer = {"role": "user", "content": [failure, {"type": "text", "text": "9 turns left."}]}
    messages = [OPENING[1], DIALECTS["anthropic"][0] | {"id": "msg_1", "usage": usage}, answer]
    events = events_in(
        document({"system": "Fix.", "tools": [{"name": "bash", "input_schema": {}}], "messages": messages})
    )
    assert of_type(events, "usage", "reply", "input", "context") == [("msg_1", 5, 100)]
    assert of_type(events, "result", "output", "status") == [("no", "error")]
    assert of_type(events, "message", "role") == [("user",), ("harness",)]
    assert (of_type(events, "rule", "text"), of_type(events, "tool", "name")) == ([("Fix.",)], [("bash",)])


def test_a_bad_message_is_named_and_the_others_are_read():
    events, [problem] = read(document([*chat("ls"), {"role": "assistant", "tool_calls": [{}]}, *chat("make")[2:]]))
    assert (problem.cause, records_of(events)[0].steps) == ("message 5 has no `name`", 2)


@pytest.mark.parametrize(
    "content",
    [
        [{"name": "Ada", "role": "user"}, {"name": "Bo", "role": "assistant"}],
        {"messages": [{"from": "Ada", "content": "Hello"}]},
        {"messages": ["Hello"]},
        {"model": "model-x", "messages": OPENING},
        OPENING,
        {"role": "admin", "content": "all"},
        {"history": [{"action": "login"}], "trajectory": [[0, 1]]},
        [],
    ],
)
def test_ordinary_json_is_no_log(content):
    with pytest.raises(NotALog):
        read(document(content))
