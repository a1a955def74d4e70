"""How exactly a difference is known, and how many runs would tell it more exactly."""

from dataclasses import dataclass
from math import ceil, hypot, sqrt

from stallwatch.batch.stats import t_quantile

MOST_RUNS = 10**6
_GROWTH = 1.02


@dataclass(frozen=True)
class Precision:
    """The uncertainty of a difference between two sides. `tasks` and `runs` are those of the smaller side."""

    error: float
    """The standard error, clustered by task."""
    tasks: int
    runs: int
    is_share: bool

    def reach(self, runs: int | None = None) -> float:
        """Half the width of the 95% interval, now or with that many runs of further tasks.

        Equal outcomes would give a share's interval no width, however few they are. So it also allows for one run
        that goes either way, which is what Agresti and Min's interval for matched pairs comes to there.

        >>> round(Precision(0, tasks=40, runs=40, is_share=True).reach(), 3)
        0.048
        """
        runs = runs or self.runs
        growth = runs / self.runs
        one_run = 1 / (runs + 2) if self.is_share else 0
        return t_quantile(self.tasks * growth - 1) * hypot(self.error / sqrt(growth), one_run)

    def runs_for(self, reach: float) -> int | None:
        """How many runs a side would need for that reach. None if it is beyond any evaluation."""
        runs = self.runs + 1
        while self.reach(runs) >= reach:
            runs = ceil(runs * _GROWTH)
            if runs > MOST_RUNS:
                return None
        return runs
