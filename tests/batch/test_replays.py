"""Replays through a real command, with the journal as their cache."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.attribution_agents import Agent, levels, shell
from stallwatch.batch.attribution import replays
from stallwatch.batch.attribution.budget import ReplayBudget
from stallwatch.batch.attribution.estimator import attribute
from stallwatch.batch.attribution.protocol import Arm
from stallwatch.batch.attribution.replays import Replayer
from stallwatch.batch.attribution.result import Attribution
from stallwatch.batch.attribution.runners.command import CommandRunner
from stallwatch.batch.attribution.stored import attribute_stored
from stallwatch.batch.runs.trajectory import LoggedStep, Trajectory
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.logs.files import Logs
from stallwatch.streams.logs.manifest import Manifest
from stallwatch.streams.store.database import Database
from stallwatch.streams.store.replays import ReplayStore
from tests.support import runner
from tests.support.product import eventually
from tests.support.trajectory import document, trajectory, turn

RUN = Trajectory("run-1", [LoggedStep(shell(command), "ok") for command in ("ls", "rm a.py", "make")])


@pytest.fixture
def asked(tmp_path):
    return tmp_path / "requests"


@pytest.fixture
def command(asked):
    return shlex.join([sys.executable, "-S", runner.__file__, str(asked)])


@pytest.fixture
def store(tmp_path):
    database = Database(tmp_path / "journal.db")
    yield ReplayStore(database)
    database.close()


def drawn(command, count, budget=None, arm=Arm(1), cache=None):  # noqa: B008
    budget = budget or ReplayBudget(count, jobs=1)
    with Replayer(RUN, CommandRunner(RUN, command), budget, 0, cache, lambda _: None) as replayer:
        return [replay for _, replay in replayer.draw([(arm, "test")] * count)]


def test_a_request_is_the_protocols(command, asked):
    [replay] = drawn(command, 1, arm=Arm(1, shell("cat b.py")))
    request = json.loads(asked.read_text())
    assert 0 <= request.pop("seed") < 2**31
    assert request == {
        "session": "run-1",
        "prefix": [{"tool": "bash", "args": {"command": "ls"}, "output": "ok"}],
        "action": {"tool": "bash", "args": {"command": "cat b.py"}},
    }
    assert (replay.actions, replay.cost_usd) == ([shell("cat b.py")], 0.01)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("""reply = '{"error": "no quota, DB_PASSWORD=hunter2"}'""", "no quota, DB_PASSWORD=[secret]"),
        ("""reply = '{"outcome": 1.5}'""", "outcome"),
        ("""reply = '{"outcome": NaN}'""", "outcome"),
        ("""reply = '{"steps": []}'""", "outcome"),
        ("print('Loading')", "not one line with a JSON object: Loading"),
        ("sys.exit('Out of memory')", "(status 1): Out of memory"),
    ],
)
def test_a_fault_costs_one_replay_and_leaves_the_next_ones_right(command, monkeypatch, fault, cause):
    sound = drawn(command, 3)
    monkeypatch.setenv("FAULT", f"if number == 2: {fault}")
    first, second, third = drawn(command, 3)
    assert second.outcome is None
    assert cause in second.error
    assert [(one.outcome, one.actions) for one in (first, third)] == [(one.outcome, one.actions) for one in sound[::2]]


def test_a_replay_that_hangs_is_ended_with_its_children(command, monkeypatch, tmp_path):
    monkeypatch.setattr(replays, "LEAST_TIMEOUT", 0.5)
    monkeypatch.setattr(replays, "TIMEOUT_FACTOR", 3)
    monkeypatch.setenv("FAULT", f"if number == 4: os.system('echo $$ > {tmp_path}/child; exec sleep 600')")
    hung = drawn(command, 4)[-1]
    assert (hung.outcome, hung.error[:16]) == (None, "no answer within")
    child = Path("/proc", (tmp_path / "child").read_text().strip(), "cmdline")
    eventually(lambda: not child.exists() or not child.read_bytes())


def test_jobs_run_at_once(command, monkeypatch, asked):
    monkeypatch.setenv("FAULT", f"while len(open('{asked}').readlines()) < 3: time.sleep(0.01)")
    assert [replay.error for replay in drawn(command, 3, ReplayBudget(3, jobs=3, timeout=60))] == [None] * 3


def test_a_budget_of_money_is_kept_and_still_leaves_room_for_a_test(command):
    result = attribute(RUN, CommandRunner(RUN, command), ReplayBudget(10_000, usd=0.8, jobs=2))
    assert 0.6 < result.cost_usd <= 0.8
    assert [step.step for step in result.findings] == [2]


def test_a_budget_of_money_needs_a_price():
    agent = Agent(levels(3, 0.5, {}))
    with pytest.raises(UserError, match="needs `cost_usd`"):
        attribute(agent.run, agent, ReplayBudget(50, usd=1))


def test_a_budget_of_time_ends_a_replay_that_is_under_way(command, monkeypatch):
    monkeypatch.setenv("FAULT", "time.sleep(600)")
    result = attribute(RUN, CommandRunner(RUN, command), ReplayBudget(100, seconds=0.5, jobs=1))
    assert (result.replays, result.stopped, result.failures[0].cause) == (1, "time", "the budget of time ran out")


def test_an_interrupted_attribution_resumes_and_ends_as_an_unbroken_one(location):
    def crash(done):
        if done == 70:
            raise RuntimeError("crash")

    database, values = Database(location), levels(8, 0.8, {3: -0.6})
    first, second, unbroken = Agent(values), Agent(values), Agent(values)
    with pytest.raises(RuntimeError, match="crash"):
        attribute(first.run, first, ReplayBudget(100, jobs=1), cache=ReplayStore(database), progress=crash)
    resumed = attribute(second.run, second, ReplayBudget(100), cache=ReplayStore(database))
    database.close()
    assert (resumed.cached, len(second.requests)) == (70, 30)
    assert resumed.model_copy(update={"cached": 0}) == attribute(unbroken.run, unbroken, ReplayBudget(100))


def test_replays_of_another_log_seed_or_runner_are_not_reused(store):
    agent = Agent(levels(3, 0.5, {}))
    edited = replace(agent.run, steps=[*agent.run.steps[:2], LoggedStep(shell("ls"))])
    calls = [(agent.run, agent, 0), (edited, agent, 0), (agent.run, agent, 1)]
    calls += [(agent.run, replace(agent, identity="other"), 0), (agent.run, agent, 0)]
    cached = [attribute(run, one, ReplayBudget(10), seed=seed, cache=store).cached for run, one, seed in calls]
    assert cached == [0, 0, 0, 0, 10]


def test_an_edited_runner_starts_afresh_but_its_own_log_does_not_count_as_an_edit(store, tmp_path, asked):
    asked.touch()
    (script := tmp_path / "replay.py").write_text(Path(runner.__file__).read_text())
    command, counts = shlex.join([sys.executable, "-S", str(script), str(asked)]), []
    for edit in ("", "", "# edited\n"):
        script.write_text(script.read_text() + edit)
        drawn(command, 2, cache=store)
        counts.append(len(asked.read_text().splitlines()))
    assert counts == [2, 2, 4]


def test_a_stored_session_is_attributed_and_its_result_kept(store, command, tmp_path):
    (log := tmp_path / "run.json").write_bytes(document(trajectory(turn("ls"), turn("rm a.py"), turn("make"))))
    events = [event for batch in Logs([log], Intake(b"key"), Manifest(), print).batches() for event in batch]
    with pytest.raises(UserError, match="No replay gave an outcome"):
        attribute_stored(Trajectory.of(events), store, "false", ReplayBudget(4))
    assert store.attributions() == []
    result = attribute_stored(Trajectory.of(events), store, command, ReplayBudget(60, jobs=1))
    assert [step.step for step in result.findings] == [2]
    assert Attribution.model_validate_json(store.attribution("run-1")) == result
