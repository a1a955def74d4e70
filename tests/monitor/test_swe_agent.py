import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.monitor.sources.harnesses.swe_agent.commands import call_of
from tests.support.engine import events_in, read, records_of
from tests.support.runs import of_type, swe_entry, swe_run
from tests.support.trajectory import document

OPEN = {"path": "/repo/a.py"}


def events_of(*entries, **info):
    return events_in(document(swe_run(*entries, **info)))


@pytest.mark.parametrize(
    ("action", "args"),
    [
        ("open ./b.py 40", {"path": "/repo/b.py", "line": 40}),
        ("goto 7", {**OPEN, "line": 7}),
        ("scroll_down", OPEN),
        ("create b.py\npython b.py", {"path": "/repo/b.py", "rest": "python b.py"}),
        ("edit 3:4\n  it's\n\nend_of_edit", {**OPEN, "start": 3, "end": 4, "text": "  it's\n"}),
        ("edit 3:4\nend_of_edit", {**OPEN, "start": 3, "end": 4, "text": ""}),
        ("edit 'a b' ''", {**OPEN, "search": "a b", "replace": ""}),
        ("insert 'x = 1' 9", {**OPEN, "text": "x = 1", "line": 9}),
        (r'search_file "say \"hi\" \d"', {**OPEN, "pattern": r'say "hi" \d'}),
        ("search_dir 42 src", {"pattern": "42", "path": "/repo/src"}),
        ("find_file a.py", {"pattern": "a.py", "path": "/repo"}),
        ("str_replace_editor view b.py --view_range 5 -1", {"command": "view", "path": "b.py", "view_range": [5, -1]}),
        ("submit", {}),
    ],
)
def test_its_own_commands_get_named_arguments(action, args):
    assert of_type(events_of(swe_entry(action)), "call", "tool", "args") == [(action.split()[0], args)]


def test_anything_else_is_bash():
    assert of_type(events_of(swe_entry("openssl version")), "call", "tool", "args") == [
        ("bash", {"command": "openssl version"})
    ]


@given(st.text(), st.text())
def test_any_quoted_text_comes_back(old, new):
    action = shlex.join(["str_replace_editor", "str_replace", "/a", "--old_str", old, "--new_str", new])
    assert call_of(action, None, None)[1] == {"command": "str_replace", "path": "/a", "old_str": old, "new_str": new}


@pytest.mark.parametrize(
    ("action", "observation", "status"),
    [
        ("edit 1:1\nx\nend_of_edit", "Your proposed edit has introduced new syntax error(s).", "error"),
        ("edit a b", "Your edit was not applied (file not modified): …", "error"),
        ("str_replace_editor view /b", "The path /b does not exist. Please provide a valid path.", "error"),
        ("open b.py", "File b.py not found\n", "error"),
        ("make", "building\nEXECUTION TIMED OUT", "error"),
        ("make", "The command 'make' was cancelled because it took more than 30 seconds.", "error"),
        ("open b.py", "[File: /repo/b.py (1 lines total)]\n1:Error: File x not found", None),
        ("search_dir x", 'No matches found for "x" in /repo', None),
        ("cat log", "Error: disk full", None),
    ],
)
def test_only_the_harnesss_own_words_are_an_error(action, observation, status):
    assert of_type(events_of(swe_entry(action, observation)), "result", "status") == [(status,)]


def test_a_refused_edit_keeps_the_open_file():
    refused = swe_entry("edit a b", state={}, execution_time=0.0)
    events = events_of(swe_entry("ls"), refused)
    assert (of_type(events, "call", "args")[1][0]["path"], of_type(events, "result", "status")[1]) == (
        "/repo/a.py",
        ("error",),
    )


@pytest.mark.parametrize("last", ["", "exit_cost", "exit_context"])
def test_an_ending_by_the_harness_is_no_step(last):
    events = events_of(swe_entry("ls"), swe_entry(last), exit_status="exit_cost")
    assert (records_of(events)[0].steps, of_type(events, "end", "reason")) == (1, [("exit_cost",)])


def test_a_demonstration_is_not_the_task():
    assert of_type(events_of(swe_entry("ls")), "message", "role", "text") == [("user", "Build it."), ("agent", "Next.")]


def test_each_version_of_a_growing_file_replaces_the_totals():
    entries = [swe_entry("ls"), swe_entry("make"), swe_entry("submit")]
    [record] = records_of([event for count in range(4) for event in events_of(*entries[:count])])
    [whole] = records_of(events_of(*entries))
    forecasts = {"forecast", "failure_risk"}  # they draw on the tokens, which the whole file tells only at its end
    assert record.model_dump(exclude=forecasts) == whole.model_dump(exclude=forecasts)
    assert (record.steps, record.tokens.input, record.cost_usd) == (3, 300, 0.75)


def test_task_and_model_come_from_the_settings_or_the_old_layout():
    def facts(run, source):
        [record] = records_of(read(document(run), source=source)[0])
        return record.task, record.model

    run = swe_run(swe_entry("ls"))
    assert facts(run, "/t/gpt4__lite__default__t-0.00__p-0.95__c-3.00/a__b-12.traj") == ("a__b-12", "gpt4")
    assert facts(run, "/t/copy.traj") == (None, None)
    config = {"agent": {"model": {"name": "model-x"}}, "problem_statement": {"id": "t-1"}}
    assert facts(run | {"replay_config": json.dumps(config)}, "/t/copy.traj") == ("t-1", "model-x")


def test_two_runs_differ_by_their_first_timing_or_else_by_their_file():
    def session(source, **timing):
        return read(document(swe_run(swe_entry("ls", **timing))), source=source)[0][0].session

    assert session("a", execution_time=0.1) == session("b", execution_time=0.1) != session("a", execution_time=0.2)
    assert session("a") == session("a.gz") != session("b")
