"""Adds up the signs of the last steps, and lets progress wear them down."""

from dataclasses import dataclass, field
from operator import attrgetter

from stallwatch.monitor.recent import Recent
from stallwatch.monitor.steps import Step
from stallwatch.monitor.stuck.patterns import KEPT_AFTER, Pattern
from stallwatch.monitor.stuck.signs import Sign

WINDOW = 40  # steps after which a sighting is forgotten
THREADS = 96
SIDE_SHARE = 0.6  # for all but the two strongest threads: long untidy work gathers many weak ones
_WEIGHT = attrgetter("weight")


@dataclass(slots=True)
class Thread:
    """The sightings of one sign."""

    pattern: Pattern
    key: str
    steps: list[Step] = field(default_factory=list)
    """For what is no step, the last step before it, if there was one."""
    count: int = 0
    unchanged: int = 0
    """Sightings since something was last changed."""
    weight: float = 0
    quote: str = ""


class Evidence:
    def __init__(self) -> None:
        self._threads: Recent[Sign, Thread] = Recent(THREADS)

    @property
    def total(self) -> float:
        weights = sorted(filter(None, map(_WEIGHT, self._threads.values())), reverse=True)
        return sum(weights[:2]) + SIDE_SHARE * sum(weights[2:])

    def strongest(self) -> list[Thread]:
        return sorted((thread for thread in self._threads.values() if thread.weight), key=lambda t: -t.weight)

    def wear_down(self, step: Step) -> None:
        kept, oldest = KEPT_AFTER[step.gain], step.number - WINDOW
        for thread in list(self._threads.values()):
            last = thread.steps[-1] if thread.steps else step
            if last.number < oldest or thread.pattern.ended_by(last, step):
                del self._threads[thread.pattern, thread.key]
            else:
                thread.weight *= kept

    def add(self, sign: Sign, step: Step | None, share: float = 1, free: int = 0, quote: str = "") -> float:
        """Returns what it added. The first `free` sightings add nothing, and the rest a `share` of their weight."""
        thread = self._threads.get(sign) or Thread(*sign)
        self._threads.swap(sign, thread)
        last = thread.steps[-1] if thread.steps else None
        if step and last and last is not step and last.batch == step.batch and not quote:
            return 0  # no call of a batch is a reaction to another
        if step:
            recent = [earlier for earlier in thread.steps if step.number - earlier.number <= WINDOW]
            thread.count -= len(thread.steps) - len(recent)
            thread.steps = recent if last is step else [*recent, step]
        thread.count += 1
        thread.quote = quote
        changed = (
            step
            and last
            and (last.world != step.world or ((step.result.failure or step.executes) and not step.repeats))
        )
        weights = thread.pattern.busy if changed else thread.pattern.idle
        thread.unchanged = 1 if changed else min(thread.unchanged + 1, thread.count)
        number = thread.unchanged if thread.pattern.counts_afresh and not changed else thread.count
        added = share * weights[min(number, len(weights)) - 1] if thread.count > free else 0
        thread.weight += added
        return added
