"""`attribute_stored` attributes a session of the journal, given a runner and a budget, and keeps the result there."""

from dataclasses import replace

from stallwatch.batch.attribution.budget import ReplayBudget
from stallwatch.batch.attribution.estimator import attribute
from stallwatch.batch.attribution.protocol import Store
from stallwatch.batch.attribution.result import Attribution
from stallwatch.batch.attribution.runners import Setup, runner_for
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError


def attribute_stored(
    trajectory: Trajectory,
    store: Store,
    runner: str,
    budget: ReplayBudget,
    setup: Setup | None = None,
) -> Attribution:
    """As in `attribute_stored(run.trajectory, ReplayStore(journal.database), "./replay.py", ReplayBudget(240))`.

    It blocks, so from async code call it in a thread. Called again after a crash, it resumes from the cached replays.
    It raises UserError, with a sentence for the user, if the session is not replayable or no replay gave an outcome.
    """
    setup = replace(setup or Setup(), turn=budget.aim.turn)
    result = attribute(trajectory, runner_for(trajectory, runner, setup), budget, cache=store, gold=setup.gold)
    if not result.has_outcomes:
        raise UserError(result.verdict)
    store.save_attribution(trajectory.session, result.model_dump_json())
    return result
