"""Shares a cap in dollars out among replays, so that all those under way together cannot pass it."""

from math import inf

from stallwatch.batch.attribution.power import FEWEST_A_SIDE
from stallwatch.batch.attribution.protocol import Bill

MARGIN = 2  # times the costliest replay so far; one that is cut short is wasted, and its loss can bias a test
FEWEST_USEFUL = 4 * FEWEST_A_SIDE + 1  # replays; with fewer, the search keeps none for a test


class Purse:
    """The money of one attribution: what has been spent, and what has been promised to replays under way."""

    def __init__(self, cap: float | None, jobs: int) -> None:
        self.spent: float | None = None
        self.costliest = 0.0
        self._cap = cap
        self._jobs = jobs
        self._paid = 0
        self._open: list[Bill] = []
        self._needed: float | None = None
        """The least that a replay is allowed. Until one has shown what it costs, each is allowed all that is left."""

    @property
    def mean(self) -> float:
        return (self.spent or 0) / max(1, self._paid)

    @property
    def share(self) -> float:
        """How much of what can be spent is gone, if the replays under way cost as much as the others."""
        if not self._cap or self._needed is None:
            return 0
        usable = self._cap - self._needed + self.mean
        pledged = self.mean * (self._paid + len(self._open))
        return pledged / usable if usable > 0 else 1

    @property
    def assured(self) -> float:
        """How many more replays fit, even if each is as dear as the costliest so far."""
        if not (self._cap and self._needed and self.costliest):
            return inf
        spare = self._cap - (self.spent or 0) - self._needed
        return spare // self.costliest + 1 - len(self._open)

    @property
    def is_exhausted(self) -> bool:
        """Whether no other replay fits, or they have proved so dear that too few would fit to confirm anything."""
        if not self._cap:
            return False
        # The first replay is of the whole run, and costs about two average ones.
        typical = (self.spent or 0) / max(2, self._paid)
        return typical * FEWEST_USEFUL > self._cap or not self._suffices(self._cap - (self.spent or 0))

    def open(self) -> Bill | None:
        """The bill for one more replay, or None while too much is promised to others."""
        bill = Bill()
        if self._cap:
            left = self._cap - (self.spent or 0)
            free = left - sum(other.max_usd or 0 for other in self._open)
            if self._open and not self._suffices(free):
                return None
            bill.max_usd = free if self._needed is None else min(free, max(self._needed, left / self._jobs))
        self._open.append(bill)
        return bill

    def close(self, bill: Bill, cost: float | None, has_outcome: bool) -> None:
        self._open.remove(bill)
        if cost is None:
            return
        self.spent = (self.spent or 0) + cost
        self._paid += 1
        self.costliest = max(self.costliest, cost)
        if has_outcome or self._needed is not None:  # an early failure does not show what a replay costs
            self._needed = max(self._needed or 0, MARGIN * self.costliest, cost + bill.peak_usd)

    def _suffices(self, usd: float) -> bool:
        return usd > 0 and usd >= (self._needed or 0)
