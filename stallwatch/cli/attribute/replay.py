"""The third tier of `stallwatch attribute`: replays, and the judge's audit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from stallwatch.cli import progress
from stallwatch.cli.attribute import consent
from stallwatch.cli.common import say, write_line

if TYPE_CHECKING:
    from stallwatch.batch.attribution.budget import ReplayBudget
    from stallwatch.batch.attribution.protocol import Runner
    from stallwatch.batch.attribution.result import Attribution
    from stallwatch.batch.attribution.runners import Setup
    from stallwatch.batch.models import ModelClient
    from stallwatch.batch.runs.trajectory import Trajectory
    from stallwatch.cli.attribute.report import Report

DEFAULT_BUDGET = 240


@dataclass(frozen=True)
class ReplayFlags:
    """The flags that say whether to replay, and how much."""

    runner: str | None
    budget: int | None
    max_minutes: float | None
    max_usd: float | None
    yes: bool
    alternatives: tuple[str, ...]
    no_leads: bool
    seed: int
    jobs: int
    timeout: float | None
    fresh: bool

    @property
    def seconds(self) -> float | None:
        return self.max_minutes and self.max_minutes * 60


class Replaying:
    """The replays that the flags ask for, which may be none."""

    def __init__(self, trajectory: Trajectory, setup: Setup, flags: ReplayFlags) -> None:
        from stallwatch.batch.attribution import alternatives
        from stallwatch.batch.attribution.runners import BUILT_IN

        self._trajectory = trajectory
        self._setup = setup
        self._flags = flags
        self._is_built_in = flags.runner in BUILT_IN
        self._asked = [one for text in flags.alternatives for one in alternatives.parse(text, trajectory)]

    def forecast(self, leads: Sequence[int], as_json: bool) -> None:
        from stallwatch.batch.attribution.budget import forecast
        from stallwatch.dashboards.wording import attribution as wording

        budget = self._budget(leads)
        if self._flags.runner is not None:
            self._runner(self._flags.runner, budget)  # a session that cannot be replayed gets no quote
        expected = forecast(self._trajectory, budget)
        write_line(expected.model_dump_json() if as_json else wording.forecast(expected))
        if objection := consent.objection(self._trajectory, budget, self._is_built_in):
            say(objection)

    def run(self, report: Report, judge: ModelClient | None) -> list[str]:
        """Adds to the report, and gives what went wrong."""
        from stallwatch.monitor.errors import UserError

        result = report.attribution if self._flags.runner is None else self._replay(self._flags.runner, report)
        if result is None and judge:
            raise UserError(f"Session {self._trajectory.session} has no replays yet; give --runner to make them.")
        if result is None or not (judge or self._flags.runner is not None):
            return []
        faults = self._audit(result, judge) if result.has_outcomes else [result.verdict]
        report.add_attribution(result)
        return faults

    def _budget(self, leads: Sequence[int]) -> ReplayBudget:
        from stallwatch.batch.attribution.aim import Aim
        from stallwatch.batch.attribution.budget import ReplayBudget

        flags, setup = self._flags, self._setup
        aim = Aim.of(self._trajectory, () if flags.no_leads else leads, setup.turn, is_resumed=self._is_built_in)
        replays = flags.budget or DEFAULT_BUDGET
        return ReplayBudget(
            replays, flags.seconds, flags.max_usd, flags.jobs, flags.timeout, setup.prices, setup.model, aim=aim
        )

    def _runner(self, name: str, budget: ReplayBudget) -> Runner:
        from stallwatch.batch.attribution.runners import runner_for

        return runner_for(self._trajectory, name, replace(self._setup, turn=budget.aim.turn))

    def _replay(self, name: str, report: Report) -> Attribution:
        from stallwatch.batch.attribution import estimator
        from stallwatch.batch.attribution.imports import ImportGraph

        budget = self._budget(report.diagnosis.leads)
        runner = self._runner(name, budget)
        self._get_consent(budget)
        if self._flags.fresh:
            report.store.forget_replays(self._trajectory.session)
        with progress.bar("Replaying", budget.replays) as set_done:
            return estimator.attribute(
                self._trajectory,
                runner,
                budget,
                alternatives=self._asked,
                seed=self._flags.seed,
                cache=report.store,
                gold=self._setup.gold,
                graph=ImportGraph(self._setup.repo) if self._setup.repo else None,
                progress=set_done,
            )

    def _get_consent(self, budget: ReplayBudget) -> None:
        from stallwatch.batch.attribution.budget import forecast
        from stallwatch.dashboards.wording import attribution as wording
        from stallwatch.monitor.errors import UserError

        if objection := consent.objection(self._trajectory, budget, self._is_built_in):
            raise UserError(objection)
        expected = forecast(self._trajectory, budget)
        say(wording.forecast(expected))
        has_cap = self._flags.max_usd is not None or (self._flags.budget is not None and not self._is_built_in)
        if not (has_cap or self._flags.yes):
            consent.ask(expected, self._is_built_in)

    def _audit(self, result: Attribution, judge: ModelClient | None) -> list[str]:
        """A judge that fails must not cost the user the replays' report."""
        from stallwatch.batch.attribution.judge import audit
        from stallwatch.batch.models import ModelError

        try:
            if judge:
                with judge:
                    result.judge = audit(self._trajectory, judge)
        except ModelError as error:
            return [str(error)]
        return []
