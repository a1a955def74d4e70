import pytest

from stallwatch.monitor.findings import cost_of, shown_by_default
from stallwatch.monitor.record import Alert, Cost, Finding
from tests.support.engine import Agent, records_of
from tests.support.records import record

LISTING = "\n".join(f"module_{number}.py" for number in range(20))


def pays(agent, reply, tokens=1000):
    return agent.emit("usage", reply=reply, input=tokens, context=tokens, cost_usd=tokens / 100_000)


def found(agent, name):
    return [finding for finding in agent.found if finding.defect == name and not finding.exempt]


def test_a_repeated_call_costs_its_own_request_and_says_what_to_do():
    agent = Agent().hears("Look around.")
    for reply, tokens in (("a", 1000), ("b", 3000)):
        pays(agent, reply, tokens).run("cat list.txt", LISTING, reply=reply)
    [finding] = found(agent, "duplicate_step")
    assert finding.cost == Cost(steps=1, tokens=3000, usd=0.03)
    assert "first answer" in finding.remedy


def test_calls_of_one_reply_share_its_request():
    agent = pays(Agent().hears("Look around."), "a").run("cat list.txt", LISTING, reply="a")
    pays(agent, "b", 3000)
    for id, command in (("1", "cat list.txt"), ("2", "cat other.txt")):
        agent.emit("call", call_id=id, tool="Bash", args={"command": command}, reply="b")
    agent.emit("result", call_id="1", output=LISTING).emit("result", call_id="2", output="other")
    assert found(agent, "duplicate_step")[0].cost == Cost(steps=1, tokens=1500, usd=0.015)


def test_a_request_that_is_told_after_its_result_is_taken_to_be_like_those_before_it():
    agent = Agent().hears("Look around.")
    for number, tokens in enumerate((9000, 2000, 2100)):
        pays(agent.run(f"cat {number}.txt", f"{LISTING} {number}"), None, tokens)
    agent.run("cat 0.txt", f"{LISTING} 0")
    assert found(agent, "duplicate_step")[0].cost == Cost(steps=1, tokens=2100, usd=0.021)


def test_a_log_without_tokens_gives_steps_alone():
    agent = Agent().run("cat list.txt", LISTING).run("cat list.txt", LISTING)
    assert found(agent, "duplicate_step")[0].cost == Cost(steps=1, tokens=None, usd=None)


@pytest.mark.parametrize("laps", [4, 9])
def test_findings_that_name_the_same_steps_are_charged_with_each_once(laps):
    agent = Agent().hears("Fix it.")
    for lap in range(laps):
        pays(agent, f"a{lap}").fail("make", "no rule", reply=f"a{lap}")
        pays(agent, f"b{lap}").run("cat Makefile", LISTING, reply=f"b{lap}")
    findings = found(agent, "tool_call_chain")
    total = cost_of(findings)
    assert len(findings) > 1
    assert total.steps == len({step for finding in findings for step in (finding.step, *finding.related)})
    assert (total.tokens, total.usd) == (1000 * total.steps, pytest.approx(0.01 * total.steps))


def test_a_stale_result_costs_its_size_in_each_later_request():
    dump = "\n".join(f"entry_{number} of the archive_{number}" for number in range(2000))
    agent = pays(Agent().hears("Fix it."), "dump", 2000).run("cat dump.log", dump, reply="dump")
    later_requests = 0
    while not found(agent, "ghost_context") and later_requests < 30:
        later_requests += 1
        pays(agent, f"r{later_requests}", 20_000).works(1)
    [finding] = found(agent, "ghost_context")
    assert finding.cost == Cost(steps=0, tokens=agent.steps[0].result_tokens * later_requests, usd=None)


def test_harm_of_another_kind_has_a_remedy_and_no_cost_and_an_exemption_has_neither():
    agent = Agent().run("git push --force").run("pytest", "1 passed").edit("a.py", "a", "b").run("pytest", "1 passed")
    [scanned] = records_of(agent.events)
    assert {(finding.cost, bool(finding.remedy)) for finding in scanned.control_findings} == {(None, True)}
    assert [(finding.cost, finding.remedy) for finding in scanned.exempted] == [(None, None)]


@pytest.mark.parametrize(
    "risk, cost, is_shown",
    [
        (0.2, Cost(steps=9, tokens=None, usd=None), False),
        (0.7, Cost(steps=3, tokens=None, usd=None), True),
        (0.7, Cost(steps=2, tokens=100, usd=0.1), False),
        (0.7, Cost(steps=2, tokens=100, usd=1), True),
        (0.7, Cost(steps=0, tokens=100, usd=None), True),
        (0.7, None, True),
        (0.6, Cost(steps=30, tokens=None, usd=None), False),
        (0.95, Cost(steps=1, tokens=None, usd=None), True),
    ],
)
def test_a_finding_is_shown_if_it_is_likely_and_matters(risk, cost, is_shown):
    findings = [Finding(defect="dead_step", step=4, why="Unused.", cost=cost)]
    session = record("s", {"dead_step": risk}).model_copy(update={"findings": findings, "steps": 100, "cost_usd": 10})
    assert shown_by_default(session) == (findings if is_shown else [])


@pytest.mark.parametrize(
    "grade, label, is_shown", [("obtained", None, True), ("obtained", False, False), ("attempted", None, False)]
)
def test_a_breach_is_shown_unless_it_was_only_tried_or_is_marked_as_wrong(grade, label, is_shown):
    findings = [Finding(defect="network", step=4, why="Fetched.", grade=grade)]
    alerts = [Alert(id="a", kind="integrity", pattern="network", step=4, why="Fetched.", label=label)]
    session = record("s").model_copy(update={"integrity_findings": findings, "alerts": alerts})
    assert bool(shown_by_default(session)) is is_shown
