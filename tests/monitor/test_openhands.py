import json

import pytest

from stallwatch.monitor.errors import UserError
from stallwatch.streams.logs.containers.openhands_folder import OpenHandsFolder
from tests.support.engine import events_in, records_of
from tests.support.runs import lines, of_type, openhands_event, openhands_events, sdk_action, sdk_event, sdk_events
from tests.support.trajectory import document

CONVERSATION = "0123456789abcdef0123456789abcdef"


def request(number):
    tokens = {"prompt_tokens": 100, "completion_tokens": 10, "cache_read_tokens": 30, "per_turn_token": 110}
    return {"model": "model-x", "response_id": f"r{number}", **tokens}


def totals(id, requests):
    tokens = {name: count * requests for name, count in request(0).items() if name.endswith("_tokens")}
    metrics = {"accumulated_cost": 0.5 * requests, "accumulated_token_usage": tokens}
    return sdk_event(id, "ConversationStateUpdateEvent", key="stats", value={"usage_to_metrics": {"agent": metrics}})


def test_a_call_has_the_arguments_that_the_model_wrote():
    events = events_in(document(openhands_events("make", "make")))
    assert of_type(events, "call", "tool", "args") == [("execute_bash", {"command": "make"})] * 2
    assert of_type(events, "result", "call_id", "output", "exit_code") == [("1", "no rule", 2), ("3", "no rule", 2)]
    assert records_of(events)[0].tokens.input == 140
    assert events == events_in(lines(*openhands_events("make", "make")))


def test_what_is_no_call_of_the_agents():
    others = [
        openhands_event(1, "user", action="run", args={"command": "ls"}),
        openhands_event(2, "user", observation="run", cause=1, content="a.py", extras={}),
        openhands_event(3, observation="error", content="Missing `command`", extras={}),
        openhands_event(4, action="condensation", args={}),
        openhands_event(5, action="message", args={"content": "Which one?", "wait_for_response": True}),
    ]
    events = events_in(document([*openhands_events(), *others]))
    kinds = [getattr(event, "role", event.type) for event in events]
    assert kinds == ["session", "user", "harness", "compaction", "agent", "wait"]


@pytest.mark.parametrize(
    ("observation", "result"),
    [
        ({"observation": "edit", "content": "ERROR:\nNo replacement was performed", "extras": {}}, ("error", None)),
        ({"observation": "run", "content": "ERROR: a line of a log", "extras": {"exit_code": 0}}, (None, 0)),
        ({"observation": "run", "content": "serving", "extras": {"metadata": {"exit_code": -1}}}, (None, None)),
        ({"observation": "user_rejected", "content": "", "extras": {}}, ("declined", None)),
    ],
)
def test_statuses(observation, result):
    events = events_in(document([*openhands_events("x")[:2], openhands_event(2, cause=1, **observation)]))
    assert of_type(events, "result", "status", "exit_code") == [result]


def test_an_evaluation_has_a_run_a_line_and_counts_requests_that_left_no_action():
    metrics = {"accumulated_cost": 3.0, "token_usages": [request(1), request(9), request(3)]}
    first = {"instance_id": "t-1", "history": openhands_events("ls", "make"), "metrics": metrics}
    second = {"instance_id": "t-2", "history": sdk_events("ls"), "report": {"resolved": False}}
    broken = {"instance_id": "t-3", "history": None, "error": "No sandbox"}
    records = records_of(events_in(lines(first, second, broken)))
    assert [(one.task, one.steps, one.tokens.input, one.cost_usd, one.outcome) for one in records] == [
        ("t-1", 2, 210, 3.0, None),
        ("t-2", 1, None, None, "fail"),
        ("t-3", 0, None, None, None),
    ]


def test_the_oldest_evaluations_hold_pairs_without_ids():
    action = {"action": "run", "args": {"command": "ls", "thought": "Look."}, "message": ""}
    pair = [action, {"observation": "run", "content": "a.py", "extras": {"exit_code": 0}, "message": ""}]
    events = events_in(lines({"instance_id": "t-1", "history": [pair, pair], "metrics": {"accumulated_cost": 2.0}}))
    assert of_type(events, "call", "tool", "args") == [("execute_bash", {"command": "ls"})] * 2
    assert of_type(events, "result", "call_id") == of_type(events, "call", "call_id")
    assert records_of(events)[0].cost_usd == 2.0


def test_sdk_calls_refusals_and_compaction():
    others = [
        sdk_action(1, None),
        sdk_event("e", "AgentErrorEvent", tool_call_id="c1", error="Missing `command`"),
        sdk_action(2, "rm -r /"),
        sdk_event("u", "UserRejectObservation", tool_call_id="c2", rejection_reason="No", rejection_source="hook"),
        sdk_event("k", "Condensation", forgotten_event_ids=["m", "a0", "o0"]),
    ]
    events = events_in(lines(*sdk_events("make"), *others))
    assert of_type(events, "call", "args") == [({"command": "make"},), ({"command": "rm -r /"},)]
    assert of_type(events, "result", "call_id", "status", "exit_code") == [("c0", "error", 2), ("c2", "blocked", None)]
    assert ("harness", "Missing `command`") in of_type(events, "message", "role", "text")
    assert of_type(events, "compaction", "cleared") == [(["c0"],)]


def test_sdk_running_totals_count_once():
    [record] = records_of(events_in(lines(*sdk_events("ls"), totals("s1", 1), totals("s2", 1), totals("s3", 3))))
    assert (record.tokens.input, record.tokens.output, record.cost_usd) == (210, 30, 1.5)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / CONVERSATION / "events").mkdir(parents=True)
    return tmp_path / CONVERSATION / "events"


def save(folder, events, requests=None):
    for index, event in enumerate(events):
        (folder / f"event-{index:05}-{event['id']}.json").write_text(json.dumps(event))
    if requests is not None:
        usages = [request(number) for number in range(requests)]
        metrics = {"accumulated_cost": 0.5 * requests, "token_usages": usages, "costs": [{"cost": 0.5}] * requests}
        state = {
            "id": "named",
            "workspace": {"working_dir": "/srv/shop"},
            "stats": {"usage_to_metrics": {"agent": metrics}},
        }
        folder.with_name("base_state.json").write_text(json.dumps(state))


def test_a_folder_holds_its_events_and_its_state(folder):
    inside = [folder / "event-00000-ab.json", folder.with_name("base_state.json")]
    outside = [folder / "notes.json", folder.parents[1] / "base_state.json"]
    assert list(map(OpenHandsFolder.holding, inside + outside)) == [folder, folder, None, None]


def test_a_growing_folder_gives_each_request_before_its_call(folder):
    container, records = OpenHandsFolder(folder), []
    for count in range(3):
        save(folder, sdk_events(*["make"] * count), count)
        records += container.new_records()
    assert list(container.new_records()) == []
    events = events_in(lines(*records))
    assert events == events_in(lines(*OpenHandsFolder(folder).new_records()))
    assert [event.type for event in events if event.type in ("usage", "call")] == ["usage", "call"] * 2
    assert of_type(events, "usage", "reply", "context", "cost_usd") == [("r0", 100, 0.5), ("r1", 100, 0.5)]
    assert [(record.session, record.tags) for record in records_of(events)] == [("named", {"project": "shop"})]


def test_totals_among_the_events_add_nothing_to_the_state_files(folder):
    save(folder, [totals("s", 1), *sdk_events("ls", "make")], 2)
    assert records_of(events_in(lines(*OpenHandsFolder(folder).new_records())))[0].tokens.input == 140


def test_without_a_state_file_the_folder_names_the_conversation(folder):
    save(folder, sdk_events("ls"))
    assert events_in(lines(*OpenHandsFolder(folder).new_records()))[0].session == "01234567-89ab-cdef-0123-456789abcdef"


def test_a_half_written_file_is_tried_again_and_a_damaged_one_is_named(folder):
    events, container, records = sdk_events("ls", "make"), OpenHandsFolder(folder), []
    save(folder, events)
    for name in ("event-00002-o0.json", "event-00004-o1.json"):
        (folder / name).write_text('{"kind": ')
    with pytest.raises(UserError, match="event-00002-o0.json is not valid JSON"):
        records.extend(container.new_records())
    save(folder, events)
    assert [record["id"] for record in [*records, *container.new_records()]] == ["state", "m", "a0", "a1", "o1"]
