"""Where the replays of a session go: to which of its turns, and to which steps first."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.text import counted

MOST_LEADS = 3
_RESUMED_BY_TURN = ("claude-code", "codex")


@dataclass(frozen=True)
class Aim:
    """The part of a session to replay. By default that is all of it, with no step favoured."""

    leads: tuple[int, ...] = ()
    """Steps that something other than replays suspects, the likeliest first."""
    turn: int | None = None
    """From 1. A replay ends with this turn, and is checked there."""

    @classmethod
    def of(
        cls, trajectory: Trajectory, leads: Sequence[int] = (), turn: int | None = None, is_resumed: bool = False
    ) -> "Aim":
        """A harness that `is_resumed` has no person to prompt it again, so it replays one turn.

        Unless that is given, it is the turn of the first lead, or else the last that may have changed a file.
        """
        turns = turns_of(trajectory)
        leads = [lead for lead in dict.fromkeys(leads) if 1 <= lead <= len(trajectory.steps)]
        if turn is not None and not 1 <= turn <= len(turns):
            raise UserError(f"--turn {turn}: the session has {counted(len(turns), 'turn')} with steps.")
        if turn is None and is_resumed and len(turns) > 1 and trajectory.facts.get("harness") in _RESUMED_BY_TURN:
            step = leads[0] if leads else _last_change(trajectory)
            turn = next(number for number, steps in enumerate(turns, 1) if step in steps)
        steps = cls(turn=turn).steps(trajectory)
        return cls(tuple(lead for lead in leads if lead in steps)[:MOST_LEADS], turn)

    def steps(self, trajectory: Trajectory) -> range:
        return turns_of(trajectory)[self.turn - 1] if self.turn else range(1, len(trajectory.steps) + 1)

    def prefixes(self, trajectory: Trajectory) -> range:
        steps = self.steps(trajectory)
        return range(steps.start - 1, steps.stop)

    @property
    def prefixes_of_leads(self) -> list[int]:
        return sorted({prefix for lead in self.leads for prefix in (lead - 1, lead)})


def turns_of(trajectory: Trajectory) -> list[range]:
    """The steps from one prompt to the next. A prompt that led to no step is part of the next turn."""
    ends = {0, len(trajectory.steps), *(min(steps, len(trajectory.steps)) for steps, _ in trajectory.prompts)}
    return [range(before + 1, last + 1) for before, last in pairwise(sorted(ends))]


def _last_change(trajectory: Trajectory) -> int:
    meanings = enumerate((step.call.meaning for step in trajectory.steps), 1)
    changes = (number for number, meaning in meanings if meaning.writes or meaning.operation == "spawn")
    return max(changes, default=len(trajectory.steps))
