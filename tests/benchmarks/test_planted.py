"""The planted benchmark, on a made-up host."""

from itertools import product
from random import Random

import pytest

from benchmarks.planted.hosts import File, Host
from benchmarks.planted.planters import PLANTERS
from benchmarks.planted.splice import Splice
from benchmarks.planted.trials import judge, plant
from tests.support.engine import Agent

STEPS = 24
WORDS = ["".join(letters) for letters in product("bcdfghjkl", repeat=2)]
LIBRARY = [
    File(f"lib/{module}.py", "\n".join(f"def {module}_handle_{word}(): return 1" for word in WORDS[:45]))
    for module in WORDS
]


@pytest.fixture(scope="module")
def host():
    agent = Agent().emit("session", harness="claude-code", cwd="/repo", time="2026-01-01T10:00:00Z").hears("Fix it.")
    for number in range(STEPS):
        reply = {"reply": str(number), "time": f"2026-01-01T10:{number:02}:30Z"}
        agent.emit("usage", context=15_000 + 300 * number, **reply)
        agent.emit("call", call_id=str(number), tool="Bash", args={"command": f"mkdir d{number}"}, **reply)
        agent.emit("result", call_id=str(number), output="", status="ok")
    return Host("task", agent.events, usual_steps=40)


def test_the_host_keeps_its_events_and_the_planted_steps_have_the_engine_s_numbers(host):
    splice = plant(host, LIBRARY, PLANTERS["dead_step"].among_real_work)
    events = splice.finish()
    assert [event.id for event in events if not event.id.startswith("planted")] == [event.id for event in host.events]
    calls = [event for event in events if event.type == "call"]
    assert splice.main.planted == {number for number, call in enumerate(calls, 1) if call.tool != "Bash"}
    assert [call.time for call in calls] == sorted(call.time for call in calls)
    assert judge("dead_step", splice)[0].steps == len(calls) > STEPS


@pytest.mark.parametrize("defect", PLANTERS)
def test_a_defect_is_detected_where_it_is_planted_and_not_in_its_look_alike_or_the_bare_host(host, defect):
    forms = PLANTERS[defect].DEFECT[1], PLANTERS[defect].LOOK_ALIKES[0]
    splices = [*(plant(host, LIBRARY, form) for form in forms), Splice(host, LIBRARY, Random(0))]
    assert [judge(defect, splice)[1] for splice in splices] == [True, False, False]
