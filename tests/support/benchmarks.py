"""Writes made-up results of Harbor and SWE-bench, in their layouts."""

import json

from tests.support.trajectory import trajectory, turn

CRASH = {"exception_type": "SandboxBuildFailedError", "exception_message": "no image"}


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content, indent=4))
    return file


def save_log(file, steps=2):
    turns = [turn(f"cat part{number}.py") for number in range(steps)]
    return save(file, trajectory(*turns, session_id=str(file)[-120:]))


def harbor_trial(job, task, reward, logs=("agent/trajectory.json",), agent="my-agent", attempt=0, **fields):
    folder = job / f"{task[:32]}__abcdef{attempt}"
    rewards = reward if isinstance(reward, dict) else {"reward": reward}
    result = {
        "task_name": task,
        "trial_name": folder.name,
        "agent_info": {"name": agent, "version": "1", "model_info": {"name": "x", "provider": "p"}},
        "verifier_result": None if reward is None else {"rewards": rewards},
        "exception_info": None,
        "started_at": "2026-03-01T10:00:00Z",
    }
    save(folder / "result.json", result | fields)
    save(folder / "config.json", {"task": {"path": f"tasks/{task}"}, "trial_name": folder.name})
    save(job / "result.json", {"n_total_trials": 1, "stats": {}})
    for log in logs:
        save_log(folder / log)
    return folder


def run_report(resolved=(), unresolved=(), **lists):
    ids = {"resolved": resolved, "unresolved": unresolved, **lists}
    return {"total_instances": 500, **{f"{name}_ids": list(map(instance, some)) for name, some in ids.items()}}


def instance(number):
    return f"shop__shop-{number}"
