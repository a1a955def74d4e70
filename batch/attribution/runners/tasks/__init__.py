"""Takes the commit, the image and the check of a benchmark's run from its task's own files."""

from dataclasses import replace

from stallwatch.batch.attribution.runners.setup import Setup
from stallwatch.batch.attribution.runners.tasks.harbor import harbor_task
from stallwatch.batch.attribution.runners.tasks.swe_bench import swe_bench_task
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError

_LOOKUPS = (harbor_task, swe_bench_task)


def with_task(trajectory: Trajectory, setup: Setup) -> Setup:
    """Fills in what the user has not given. It only reads files, and leaves any other session's setup as it is."""
    has_own_check = bool(setup.test or setup.gold)
    if setup.benchmark or (setup.repo and has_own_check and not setup.task):
        return setup
    if setup.task and not setup.task.exists():
        raise UserError(f"--task {setup.task}: no such file or directory.")
    task = next(filter(None, (lookup(trajectory, setup.task) for lookup in _LOOKUPS)), None)
    if task is None:
        if setup.task:
            name = trajectory.facts.get("task") or "this session's task, which has no name"
            raise UserError(f"--task {setup.task}: it holds no Harbor task or SWE-bench instance for {name}.")
        return setup
    is_graded = task.grader is not None and not has_own_check
    return replace(
        setup,
        benchmark=task,
        # An image has the files at the right commit, and what was built from them.
        commit=setup.commit or (task.commit if setup.repo else None),
        image=setup.image or (task.image if is_graded or not setup.repo else None),
        test=task.grader.command if task.grader and is_graded else setup.test,
    )
