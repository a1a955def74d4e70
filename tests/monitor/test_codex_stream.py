"""A thread's rollout together with its `exec --json` output is one run."""

import random
import shlex

import pytest

from stallwatch.batch.scanning.usage import count_days, totals
from stallwatch.monitor.merge.joining import REMEMBERED
from stallwatch.monitor.session import steps_of
from tests.monitor.test_codex import NO_MATCH, PATCH, THREAD, Rollout
from tests.support.engine import events_in, records_of
from tests.support.runs import lines


class Thread:
    """Writes both as Codex does. The stream leaves out plans and refused patches, and tells no diffs or folders."""

    def __init__(self):
        self.rollout = Rollout()
        self.rollout.line = self._line
        self.streams = []
        self._tokens = 0
        self.resume()

    def _line(self, kind, **payload):
        self.rollout.records.append({"timestamp": "2026-05-31T23:50:00Z", "type": kind, "payload": payload})
        return self.rollout

    def resume(self):
        self.rollout.turn()
        self.streams.append([{"type": "thread.started", "thread_id": THREAD}])

    def run(self, command, output, code=0):
        id = f"call-{len(self.rollout.records)}"
        self.rollout.call(id, cmd=command, workdir="/srv/shop", yield_time_ms=1000)
        self.rollout.output(id, output, f"exited with code {code}")
        shell = shlex.join(["/bin/bash", "-lc", command])
        self._item(type="command_execution", command=shell, aggregated_output=output, exit_code=code)
        return self

    def patch(self, applies=True, added=()):
        id = f"call-{len(self.rollout.records)}"
        files = "".join(f"*** Add File: {name}\n" + "+a line\n" * 1000 for name in added)
        patch = PATCH.replace("pass", id).replace("*** End Patch", f"{files}*** End Patch")
        self.rollout.item("custom_tool_call", call_id=id, name="apply_patch", input=patch)
        self.rollout.item("custom_tool_call_output", call_id=id, output="Success." if applies else NO_MATCH)
        if applies:
            changes = [{"path": f"/srv/shop/{name}", "kind": "update"} for name in (*added, "a.py")]
            self._item(type="file_change", changes=changes, status="completed")
        return self

    def plan(self):
        id = f"call-{len(self.rollout.records)}"
        self.rollout.call(id, "update_plan", plan=[id]).item("function_call_output", call_id=id, output="Plan updated")
        return self

    def end(self):
        self._tokens += 1000
        self.rollout.tokens(self._tokens, 1000).event("task_complete")
        usage = self.rollout.records[-2]["payload"]["info"]["total_token_usage"]
        self.streams[-1].append({"type": "turn.completed", "usage": usage})
        return self

    def _item(self, **fields):
        item = {"id": f"item_{len(self.streams[-1])}", **fields}
        self.streams[-1] += [{"type": "item.started", "item": item}, {"type": "item.completed", "item": item}]

    def events(self):
        return events_in(lines(*self.rollout.records)), [events_in(lines(*stream)) for stream in self.streams]


def figures(events):
    [record] = records_of(events)
    return record.steps, record.tokens, [alert.kind for alert in record.alerts], totals(count_days(events))[-1].tokens


def interleaved(rng, *sources):
    turns = list(map(iter, sources))
    order = [index for index, source in enumerate(sources) for _ in source]
    rng.shuffle(order)
    return [next(turns[index]) for index in order]


def healthy_thread(rounds):
    thread = Thread()
    for number in range(rounds):
        thread.plan().run(f"cat '{number}.py'", f"text {number}")
        thread.patch(applies=False).patch().run("pytest", f"{rounds - number} failed", 1)
        if number == rounds // 2:
            thread.end().resume()
    return thread.run("make", "no rule", 2).run("make", "no rule", 2).end()


@pytest.mark.parametrize("rounds", [1, 12, REMEMBERED // 2])
def test_in_any_order_they_give_what_the_rollout_alone_gives(rounds):
    log, (first, resumed) = healthy_thread(rounds).events()
    alone = figures(log)
    assert alone[2] == []
    for events in (log + first + resumed, first + resumed + log, first + log + resumed, log + resumed, resumed + log):
        assert figures(events) == alone


@pytest.mark.parametrize("seed", range(10))
def test_and_so_they_do_when_both_are_followed(seed):
    log, (first, resumed) = healthy_thread(6).events()
    assert figures(interleaved(random.Random(seed), log, first + resumed)) == figures(log)


def test_a_real_loop_is_still_found_once():
    thread = Thread()
    for _ in range(6):
        thread.run("make", "no rule", 2)
    log, [stream] = thread.end().events()
    assert figures(log + stream) == figures(stream + log) == figures(log)
    assert figures(log)[2] == ["stuck"]


def test_a_patch_that_is_too_long_to_be_kept_whole_is_one_step():
    log, [stream] = Thread().patch(added=["b.py", "c.py", "d.py", "e.py"]).end().events()
    assert figures(log + stream) == figures(stream + log) == figures(log)


def test_a_turn_that_only_the_stream_has_told_adds_its_steps():
    thread = Thread().run("ls", "a.py").end()
    earlier, _ = thread.events()
    thread.resume()
    _, streams = thread.run("pwd", "/srv").patch().end().events()
    assert figures(earlier + streams[1])[0] == 3


def test_a_call_that_the_stream_began_gets_the_rollouts_result():
    log, [stream] = Thread().run("ls", "a.py").events()
    begun = [event for event in stream if event.type != "result"]
    assert [step.result for step in steps_of(begun + log)] == [step.result for step in steps_of(log)]
