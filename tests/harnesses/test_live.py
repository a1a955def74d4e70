import pytest

from stallwatch.monitor.session import steps_of
from tests.harnesses.model import Call
from tests.harnesses.trial import REMOTE
from tests.support.product import eventually


def test_a_looping_run_shows_up_live_as_one_session(trial):
    harness, model = trial.harness, trial.model
    script = [
        harness.read("calc.py"),
        harness.edit("calc.py", "    return a - b", "    return a + b"),
        harness.edit("calc.py", "text that is not there", "anything"),
        *[harness.shell("sh check.sh")] * 4,
    ]
    model.play(*script)
    trial.begin(config="candidate", task="calc-1", team="search")

    # The model has no further move, so the harness is waiting for it.
    trial.while_running(lambda: len(model.requests) > len(script))
    live = trial.while_running(lambda: (record := trial.only_record())["alerts"] and record)
    assert live["state"] == "running"

    model.play(harness.last_move)
    assert trial.process.wait(60) == 0
    assert "a + b" in (harness.project / "calc.py").read_text()

    def all_is_in():
        calls = [event for event in trial.events() if event.type in ("call", "result")]
        assert {event.origin.partition("-")[0] for event in calls} == set(harness.origins)
        # By the log or the adapter, since hooks miss some failures.
        results = [event for event in trial.events() if event.type == "result" and event.origin in ("log", "sdk")]
        assert len({result.call_id for result in results if result.status == "error" or result.exit_code}) == 5
        record = trial.only_record()
        assert {name: record["tokens"][name] for name in model.tokens} == model.tokens
        assert record["state"] in ("ended", "waiting")
        return record

    record = eventually(all_is_in, seconds=30)
    steps = list(steps_of(trial.events()))
    assert record["steps"] == len(steps) == len(script) + isinstance(harness.last_move, Call)
    assert [step.operation for step in steps[:3]] == ["read", "edit", "edit"]
    [alert] = record["alerts"]
    assert (alert["kind"], alert["resolved_step"]) == ("stuck", None)
    assert "yamlx" in alert["why"]

    expected = {
        "harness": harness.name,
        "config": "candidate",
        "task": "calc-1",
        "tags": {"project": "project", "team": "search"},
        "repository": REMOTE,
        "base_commit": trial.base_commit,
        "dirty": False,
        "lost_events": 0,
    }
    assert {name: record[name] for name in expected} == expected


@pytest.mark.all_harnesses
@pytest.mark.parametrize("trial", ["mini-swe-agent", "openhands"], indirect=True)
def test_an_adapter_reports_the_steps_that_the_log_holds(trial):
    harness = trial.harness
    refused = Call("no_such_tool", {})
    trial.model.play(harness.read("calc.py"), refused, harness.shell("echo größe; sh check.sh"), harness.last_move)
    trial.begin()
    assert trial.process.wait(120) == 0

    def halves(events):
        fields = ("call_id", "tool", "args", "reply", "output", "exit_code", "status")
        return [[event.get(name) for name in fields] for event in events if event["type"] in ("call", "result")]

    reported = [event.model_dump() for event in trial.events() if event.origin == "sdk"]
    assert halves(reported) == halves(trial.cli.lines("convert", harness.log)) != []
    assert [event["role"] for event in reported if "no_such_tool" in event.get("text", "")] == ["harness"]
    assert sum(event["output"] for event in reported if event["type"] == "usage") == trial.model.tokens["output"]
