"""A log is read whole, or refused by name."""

import json

import pytest

from stallwatch.monitor.sources.readers.unread import Unread
from tests.support.engine import events_in, read, records_of
from tests.support.runs import chat, lines
from tests.support.trajectory import document, trajectory, turn
from tests.support.unread import UNREAD_LOGS


@pytest.mark.parametrize(("harness", "log"), UNREAD_LOGS, ids=lambda value: value if isinstance(value, str) else "")
def test_a_log_of_a_harness_without_a_reader_is_refused_by_its_name(harness, log):
    for saved in (log, log.rstrip(), b"\xef\xbb\xbf" + log.replace(b"\n", b"\r\n")):
        with pytest.raises(Unread, match=f"a log of {harness}"):
            read(saved)


def test_a_log_that_only_quotes_one_of_those_is_read():
    messages = chat(*(f"echo {log.decode()}" for _, log in UNREAD_LOGS))
    assert records_of(events_in(lines(*messages)))[0].steps == len(UNREAD_LOGS)


def with_results_as_text(calls):
    messages = chat(*(f"cat {number}" for number in range(calls)))
    return [{"role": "user", "content": "Result: text"} if one["role"] == "tool" else one for one in messages]


@pytest.mark.parametrize("save", [lambda messages: lines(*messages), document], ids=["lines", "document"])
def test_calls_that_never_get_a_result_are_refused_but_a_run_that_was_killed_is_not(save):
    with pytest.raises(Unread, match="read as message list, it has tool calls but no results"):
        read(save(with_results_as_text(3)))
    assert records_of(events_in(save(with_results_as_text(1))))[0].steps == 1


def test_so_is_a_trajectory_whose_results_are_nowhere_to_be_found():
    with pytest.raises(Unread, match="read as ATIF, it has tool calls but no results"):
        read(document(trajectory(*(turn(command) | {"observation": None} for command in "abc"))))


def test_a_producer_of_standard_events_may_tell_only_of_calls():
    calls = [{"v": 1, "id": id, "session": "s", "type": "call", "tool": "ls", "reply": id} for id in "abcd"]
    assert len(events_in(lines(*calls))) == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"type": "tool-call", "toolName": "ls"}], "`tool-call` blocks"),
        ([{"toolUse": {"name": "ls"}}], "`toolUse` blocks"),
        ("<function=bash>\n<parameter=command>ls</parameter>\n</function>", "written in its text"),
    ],
)
def test_a_message_list_with_calls_in_another_shape_is_refused(content, cause):
    messages = [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": content}] * 3
    with pytest.raises(Unread, match=cause):
        read(json.dumps(messages).encode())
