"""The ceiling over all exemptions: a cycle that repeats exactly is a loop after so many laps, whatever it holds."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from stallwatch.monitor.detectors.stuck.traits import Traits
from stallwatch.monitor.steps import Exemption, Step


class Cycle(NamedTuple):
    """Steps that have come again and again, in one order and with the same results."""

    lap: list[Step]
    """The last steps, one for each place in the cycle."""
    traits: list[Traits]
    """The narrow ones of those steps."""
    length: int
    """The steps since it began."""
    first: int
    """The number of the first of them."""
    allowed: int
    """The lap in which it becomes a loop."""

    @property
    def laps(self) -> int:
        """With the one that has only begun."""
        return -(-self.length // len(self.lap))


class _Seen(NamedTuple):
    step: Step
    exact: str
    """Equal for one call with one result."""
    loose: str
    """Equal also where they differ in what the laps before have shown to be noise."""
    exemption: Exemption
    traits: Traits


class Cycles:
    """Counts, for each period up to `longest`, how many of the last steps were equal to the one a period before."""

    def __init__(self, longest: int, allowed: Mapping[Exemption, int]) -> None:
        self._allowed = allowed
        self._seen: deque[_Seen] = deque(maxlen=longest)
        """The latest first."""
        self._runs: dict[int, tuple[int, int]] = {}
        """By period, the steps that matched and the number of the step with which the cycle began."""

    def add(self, step: Step, exemption: Exemption, traits: Traits) -> Cycle | None:
        """Takes the next step. Returns the shortest cycle that has reached its ceiling with it."""
        exact = f"{step.call_digest}{step.result.own_digest}"
        loose = f"{step.call_key}{step.result.digest}"
        runs = {}
        for period, earlier in enumerate(self._seen, 1):
            if earlier.exact == exact or earlier.loose == loose:
                matched, first = self._runs.get(period, (0, earlier.step.number))
                runs[period] = (matched + 1, first)
        self._runs = runs
        self._seen.appendleft(_Seen(step, exact, loose, exemption, traits))
        fewest = self._allowed[Exemption.NONE]
        for period, (matched, first) in runs.items():
            if matched > (fewest - 2) * period:
                cycle = self._cycle(period, matched, first)
                if cycle.laps >= cycle.allowed:
                    return cycle
        return None

    def _cycle(self, period: int, matched: int, first: int) -> Cycle:
        lap = list(self._seen)[:period]
        lap.reverse()
        by_exemption = max(self._allowed.get(seen.exemption, self._allowed[Exemption.NONE]) for seen in lap)
        allowed = max(by_exemption, lap[-1].step.requested_runs + 1)
        return Cycle([seen.step for seen in lap], [seen.traits for seen in lap], matched + period, first, allowed)
