import json

from tests.support.engine import events_in, read, records_of
from tests.support.trajectory import document, trajectory, turn


def test_each_call_of_a_turn_is_a_step_and_cached_tokens_are_not_input():
    [record] = records_of(events_in(document(trajectory(turn("ls", "pwd"), turn("make")))))
    assert (record.session, record.config, record.steps, record.cost_usd) == ("run-1", "my-agent/model-x", 3, 0.02)
    assert dict(record.tokens) == {"input": 140, "output": 20, "cache_read": 60, "cache_write": None}


def test_a_loop_is_found_without_an_error_flag():
    [record] = records_of(events_in(document(trajectory(*[turn("make")] * 8))))
    assert [alert.kind for alert in record.alerts] == ["stuck"]


def test_one_screen_for_a_batch_goes_with_its_last_call():
    batch = turn("ls", "pwd") | {"observation": {"results": [{"content": "screen"}]}}
    results = [event for event in events_in(document(trajectory(batch))) if event.type == "result"]
    assert [(result.call_id, result.output) for result in results] == [("call-1", "screen")]


def test_ids_stay_while_the_document_grows():
    unanswered = {key: value for key, value in turn("make").items() if key != "observation"}
    stages = [trajectory(), trajectory(unanswered), trajectory(turn("make")), trajectory(turn("make"), turn("ls"))]
    events = [[event.model_dump(exclude={"run"}) for event in events_in(document(stage))] for stage in stages]
    for earlier in events:
        assert earlier == events[-1][: len(earlier)]


def test_a_continuation_adds_its_own_turns_and_not_the_copied_ones():
    first = trajectory(turn("ls"))
    second = trajectory(turn("ls") | {"is_copied_context": True}, turn("make"))
    second["steps"][:2] = [step | {"is_copied_context": True} for step in second["steps"][:2]]
    third = trajectory(turn("pwd"))  # another file that numbers its turns like the first
    [record] = records_of([event for part in (first, second, third) for event in events_in(document(part))])
    assert record.steps == 3


def test_a_run_without_an_id_gets_one_that_stays_and_differs_between_runs():
    def session(*turns, source="a.json"):
        return read(document(trajectory(*turns, session_id=None)), source=source)[0][0].session

    assert session(turn("ls")) == session(turn("ls"), turn("make")) != session(turn("ls"), source="b.json")


def test_embedded_sub_agents_have_sessions_of_their_own():
    grandchild = trajectory(turn("pwd"), trajectory_id="g")
    child = trajectory(turn("ls"), turn("cat"), trajectory_id="c", subagent_trajectories=[grandchild])
    events = events_in(document(trajectory(turn("make"), subagent_trajectories=[child])))
    family = [(record.session, record.parent, record.steps) for record in records_of(events)]
    assert family == [("run-1", None, 1), ("run-1:c", "run-1", 2), ("run-1:c:g", "run-1:c", 1)]
    assert {event.family for event in events} == {"run-1"}


def test_system_prompt_tools_and_compaction():
    compaction = {"source": "system", "message": "", "extra": {"context_management": {"type": "compaction"}}}
    types = [event.type for event in events_in(document(trajectory(compaction)))]
    assert types == ["session", "tool", "rule", "message", "compaction"]


def test_a_bad_turn_is_named_and_the_others_are_read():
    events, [problem] = read(document(trajectory(turn("ls"), {"source": "agent", "tool_calls": [{}]}, turn("make"))))
    assert problem.cause == "turn 4 of the trajectory is left out: `tool_calls.0.function_name` is missing"
    assert records_of(events)[0].steps == 2


def test_a_document_on_one_line_reads_the_same():
    run = trajectory(turn("ls"))
    assert events_in(json.dumps(run).encode()) == events_in(document(run))


def test_a_trials_folder_names_the_task():
    events, _ = read(document(trajectory(turn("ls"))), source="/jobs/j/fix-git__aB3dE5g/agent/trajectory.json")
    assert records_of(events)[0].task == "fix-git"


def test_a_total_cost_counts_where_the_turns_state_none():
    unpriced = turn("ls") | {"metrics": {"prompt_tokens": 100}}
    runs = [trajectory(one, one, final_metrics={"total_cost_usd": 3.0}) for one in (unpriced, turn("ls"))]
    assert [records_of(events_in(document(run)))[0].cost_usd for run in runs] == [3.0, 0.02]


def test_two_runs_of_one_task_are_never_taken_for_one_another():
    def keys(*turns, source="a.json", **fields):
        return {
            (e.session, e.id)
            for e in read(document(trajectory(*turns, **fields)), source=source)[0]
            if e.type == "call"
        }

    piped = {"source": "standard input", "session_id": None}
    assert keys(turn("ls"), turn("a"), **piped).isdisjoint(keys(turn("ls"), turn("b"), **piped))
    assert keys(turn("ls"), session_id=None).isdisjoint(keys(turn("pwd"), session_id=None))
    assert keys(turn("ls"), trajectory_id="a").isdisjoint(keys(turn("ls"), trajectory_id="b"))


def test_a_fraction_of_a_token_costs_no_step():
    [record] = records_of(events_in(document(trajectory(turn("ls") | {"metrics": {"prompt_tokens": 10.6}}))))
    assert (record.steps, record.tokens.input) == (1, 11)


def test_wrong_totals_cost_no_step():
    run = trajectory(turn("ls") | {"metrics": None}) | {"final_metrics": {"total_cost_usd": "n/a"}}
    events, [problem] = read(document(run))
    assert (records_of(events)[0].steps, problem.cause) == (1, "`final_metrics` has a field of the wrong type")


def test_the_run_s_totals_count_only_where_no_turn_has_metrics():
    totals = {"final_metrics": {"total_prompt_tokens": 500, "total_completion_tokens": 20, "total_cost_usd": 0.5}}
    stages = [trajectory(*[turn("ls") | {"metrics": None}] * turns) | totals for turns in (1, 2)]
    [record] = records_of([event for stage in stages for event in events_in(document(stage))])
    assert (record.tokens.input, record.tokens.output, record.cost_usd) == (500, 20, 0.5)
    [record] = records_of(events_in(document(trajectory(turn("ls")) | totals)))
    assert (record.tokens.input, record.tokens.output) == (70, 10)
