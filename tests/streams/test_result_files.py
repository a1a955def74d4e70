"""Tasks and outcomes from manifests and from the result files of Harbor and SWE-bench, and runs without a log."""

import pickle
from functools import partial

import pytest

from stallwatch.batch.runs.run import TracingScan, roots, traced
from stallwatch.batch.scanning.summary import summarise
from stallwatch.streams.logs import files
from stallwatch.streams.logs.manifest import Manifest
from tests.support.benchmarks import CRASH, harbor_trial, instance, run_report, save, save_log
from tests.support.engine import IDLE, INTAKE, NOW


class Read:
    def __init__(self, *paths, manifest=None):
        self.said = []
        self.logs = files.Logs(paths, INTAKE, Manifest(manifest), self.said.append)
        scanning = TracingScan(IDLE)
        for part in self.logs.map(partial(traced, idle=IDLE, now=NOW.timestamp())):
            scanning.join(part)
        self.sessions = scanning.runs()
        self.runs = roots(self.sessions)
        self.outcomes = sorted((run.task, run.record.outcome or "", run.has_log) for run in self.runs)
        self.configs = summarise(run.record for run in self.sessions)


@pytest.mark.parametrize(
    ("reward", "fields", "outcome"),
    [
        (1, {}, "pass"),
        (0.0, {}, "fail"),
        (0.9, {}, "fail"),
        ({"reward": 1, "style": 0.2}, {}, "pass"),
        ({"tests": 1, "lint": 0}, {}, "fail"),
        ({"accuracy": 1}, {}, "pass"),
        (None, {}, ""),
        (None, {"exception_info": CRASH}, "fail"),
        (1, {"exception_info": {"exception_type": "AgentTimeoutError"}, "reward_valid": True}, "pass"),
        (1, {"exception_info": {"exception_type": "ApiError"}, "reward_valid": False}, "fail"),
        (None, {"step_results": [{"exception_info": CRASH}]}, "fail"),
        (None, {"step_results": [{"verifier_result": {"rewards": {"reward": 1}}}]}, "pass"),
    ],
)
def test_a_harbor_trial_has_the_task_and_outcome_of_its_result(tmp_path, reward, fields, outcome):
    task = "a-task-whose-name-is-longer-than-its-folder-tells"
    trial = harbor_trial(tmp_path, task, reward, **fields)
    for path in (tmp_path, trial, trial / "agent/trajectory.json"):
        read = Read(path)
        assert (read.outcomes, read.said, read.logs.faulty) == ([(task, outcome, True)], [], False)


@pytest.mark.parametrize(
    ("name", "text", "outcome"),
    [
        ("verifier/reward.txt", "1\n", "pass"),
        ("verifier/reward.txt", "0.0", "fail"),
        ("verifier/reward.txt", "nan", ""),
        ("verifier/reward.json", '{"reward": 1.0}', "pass"),
        ("exception.txt", "Traceback", "fail"),
    ],
)
def test_a_trial_whose_result_is_cut_off_is_judged_by_its_other_files(tmp_path, name, text, outcome):
    trial = harbor_trial(tmp_path, "build", 1)
    save(trial / "result.json", '{"task_name": "bu')
    save(trial / name, text)
    read = Read(tmp_path)
    assert (read.outcomes, read.logs.faulty) == ([("build", outcome, True)], False)
    assert "judged by its other files" in read.said[0]


def test_a_crashed_trial_counts_for_its_own_agent_and_in_no_measure_of_logs(tmp_path):
    harbor_trial(tmp_path, "one", 1)
    harbor_trial(tmp_path, "two", None, logs=(), exception_info=CRASH)
    harbor_trial(tmp_path, "three", None, logs=(), agent="other", exception_info=CRASH)
    ours, other = Read(tmp_path).configs
    assert (ours.config, ours.runs, ours.without_log, ours.pass_rate.value) == ("my-agent/model-x", 2, 1, 0.5)
    assert (ours.alert_rate.runs, ours.pb.runs) == (1, 1)
    assert (other.config, other.pass_rate.value, other.alert_rate.runs) == ("other/x", 0, 0)


def test_all_the_logs_of_a_trial_are_one_run_and_its_steps_add_up(tmp_path):
    harbor_trial(tmp_path, "twice", 1, logs=("agent/trajectory.json", "agent/own.trajectory.json"))
    parts = [f"steps/{step}/agent/{name}.json" for step in ("plan", "build") for name in ("trajectory", "own")]
    harbor_trial(tmp_path, "staged", 0.5, logs=parts)
    read = Read(tmp_path)
    assert {run.task: (run.record.steps, run.record.cost_usd) for run in read.runs} == {
        "twice": (2, 0.02),
        "staged": (4, 0.04),
    }
    assert [(config.runs, config.pass_rate.value) for config in read.configs] == [(2, 0.5)]


def test_a_manifest_wins_and_its_gaps_are_filled(tmp_path):
    logged = harbor_trial(tmp_path / "job", "one", 0, logs=("agent/trajectory.json", "agent/own.json"))
    crashed = harbor_trial(tmp_path / "job", "two", 0, logs=())
    rows = f"job/{logged.name}/agent/own.json,,pass\njob/{crashed.name}/agent/trajectory.json,renamed,\n"
    manifest = save(tmp_path / "runs.csv", "path,task,outcome\n" + rows)
    assert Read(tmp_path / "job", manifest=manifest).outcomes == [("one", "pass", True), ("renamed", "fail", False)]


def test_a_row_counts_whatever_became_of_its_log_but_only_below_the_paths_given(tmp_path):
    save_log(tmp_path / "new/fine.json")
    save_log(tmp_path / "new/folder/inside.json")
    save(tmp_path / "new/empty.json", "")
    save(tmp_path / "new/text.json", "Killed")
    save(tmp_path / "new/cut.json", '{"schema_version": "ATIF-v1.7",\n "steps": [')
    names = ["cut.json", "empty.json", "fine.json", "folder", "gone.json", "text.json"]
    rows = [f"new/{name},{name},fail\n" for name in names] + ["newer/gone.json,elsewhere,fail\n"]
    read = Read(tmp_path / "new", manifest=save(tmp_path / "runs.csv", "path,task,outcome\n" + "".join(rows)))
    assert read.outcomes == [(name, "fail", name in ("fine.json", "folder")) for name in names]
    assert [(config.runs, config.without_log) for config in read.configs] == [(6, 4)]


def test_a_wildcard_that_names_all_the_logs_there_are_brings_the_missing_ones(tmp_path):
    logs = [save_log(tmp_path / f"runs/{name}/log.json") for name in "abc"]
    rows = "".join(f"runs/{name}/log.json,pass\n" for name in "abcd")
    manifest = save(tmp_path / "runs.csv", "path,outcome\n" + rows)
    assert [len(Read(*some, manifest=manifest).runs) for some in (logs, logs[:2], logs[:1])] == [4, 2, 1]


def test_a_run_that_was_stored_without_its_log_counts_once_when_the_log_has_come(tmp_path):
    (tmp_path / "runs").mkdir()
    manifest = save(tmp_path / "runs.csv", "path,outcome\nruns/late.json,pass\n")
    early = Read(tmp_path / "runs", manifest=manifest).sessions
    save_log(tmp_path / "runs/late.json")
    late = Read(tmp_path / "runs", manifest=manifest).sessions
    assert ([run.has_log for run in early], [run.has_log for run in roots(early + late)]) == ([False], [True])


def per_instance(folder):
    return {f"{folder}/{instance(n)}/report.json": {instance(n): {"resolved": n == 1}} for n in (1, 2, 3, 4)}


LAYOUTS = {
    "harness": {"model.run.json": run_report([1], [2], error=[3], empty_patch=[4], incomplete=[5], submitted=[1, 6])},
    "no prediction": {"eval/model.run.json": run_report([1], incomplete=[2, 5], error=[3, 4])},
    "sb-cli": {"sb-cli-reports/lite__test__run.json": run_report([1], [2], failed=[3, 4], pending=[5])},
    "sb-cli, all done": {"lite.json": run_report([1], submitted=[1, 2, 3, 4]) | {"pending_instances": 0}},
    "instances": per_instance("logs/run_evaluation/run/model"),
    "both": per_instance("trajs") | {"model.run.json": run_report([1], [2], error=[3, 4])},
    "experiments": {
        "results/results.json": {"no_generation": [instance(3)], "no_logs": [instance(4)], "resolved": [instance(1)]}
    },
    "details": {"per_instance_details.json": {instance(n): {"cost": 1, "resolved": n == 1} for n in (1, 2, 3, 4)}},
}


def swe_bench_run(folder, layout):
    save_log(folder / f"trajs/{instance(1)}.traj.json")
    save_log(folder / f"trajs/{instance(2)}/trajectory.json")
    for name, content in LAYOUTS[layout].items():
        save(folder / name, content)


EXPECTED = [(instance(1), "pass", True), (instance(2), "fail", True)]
EXPECTED += [(instance(3), "fail", False), (instance(4), "fail", False)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_swe_bench_reports_give_outcomes_and_the_instances_without_a_log(tmp_path, layout):
    swe_bench_run(tmp_path, layout)
    read = Read(tmp_path)
    assert (read.outcomes, read.logs.faulty, len(read.configs)) == (EXPECTED, False, 1)
    assert [message[:18] for message in read.said] == ["2 runs left no log"]


def test_a_report_may_be_named_or_lie_beside_trajs_and_one_log_brings_no_others(tmp_path):
    swe_bench_run(tmp_path / "a", "harness")
    swe_bench_run(tmp_path / "b", "experiments")
    named = Read(tmp_path / "a/trajs", tmp_path / "a/model.run.json")
    assert (named.outcomes, named.logs.faulty) == (EXPECTED, False)
    assert Read(tmp_path / "b/trajs").outcomes == EXPECTED
    assert Read(tmp_path / f"b/trajs/{instance(1)}.traj.json").outcomes == EXPECTED[:1]


def test_a_report_does_not_speak_for_the_run_beside_it(tmp_path):
    swe_bench_run(tmp_path / "graded", "sb-cli")
    save(tmp_path / "crashed/model.run.json", run_report(error=[1]))
    assert Read(tmp_path).outcomes == sorted([*EXPECTED, (instance(1), "fail", False)])
    (tmp_path / "crashed/model.run.json").unlink()
    save_log(tmp_path / f"ungraded/{instance(1)}.json")
    assert [run.record.outcome for run in Read(tmp_path).runs if "ungraded/" in run.record.source] == [None]


def test_reports_that_disagree_give_no_outcome(tmp_path):
    swe_bench_run(tmp_path, "harness")
    save(tmp_path / "other.run.json", run_report([2], [1]))
    read = Read(tmp_path)
    assert [run.record.outcome for run in read.runs] == [None, None]
    assert "disagree on 2 instances" in read.said[0]


def test_a_damaged_report_is_named(tmp_path):
    save_log(tmp_path / "log.json")
    save(tmp_path / "model.run.json", '{"total_instances": 2, "resolved_ids": ["shop__sh')
    assert "model.run.json: it begins like a report" in Read(tmp_path).said[0]


def test_a_list_of_passes_alone_is_no_pass_rate(tmp_path):
    save(tmp_path / "results/results.json", {"no_generation": [], "resolved": list(map(instance, range(9)))})
    read = Read(tmp_path)
    assert (read.runs, read.logs.faulty) == ([], True)
    assert "does not name the instances that failed" in read.said[0]


def test_files_of_other_programs_are_no_results(tmp_path):
    save_log(tmp_path / "agent/log.json")
    save(tmp_path / "result.json", {"task_name": "deploy"})
    save(tmp_path / "config.json", {"task": "deploy"})
    save(tmp_path / "tickets.json", {"resolved": ["SHOP-1"]})
    save(tmp_path / "results.json", {"resolved": ["SHOP-1"]})
    assert [(run.record.task, run.record.outcome) for run in Read(tmp_path).runs] == [(None, None)]


def test_several_processes_find_the_same_runs(tmp_path, monkeypatch):
    swe_bench_run(tmp_path, "harness")
    monkeypatch.setattr(files, "BYTES_FOR_A_PROCESS", 1)
    monkeypatch.setattr(files, "cores", lambda: 2)
    # As a process that is not forked gets its work.
    monkeypatch.setattr(files, "in_parallel", lambda work, items, _: map(pickle.loads(pickle.dumps(work)), items))
    assert Read(tmp_path).outcomes == EXPECTED
