"""A cycle of calls that teaches nothing."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import STUCK, Finding
from stallwatch.monitor.steps import Progress, Step
from stallwatch.monitor.steps.results import LOOKS

STEPS_NAMED = 32  # in a finding
CALLS_NAMED = 3


@dataclass(frozen=True)
class ToolCallChainParameters:
    """Which cycles are looked for, and when one is a finding."""

    longest_period: int = 8
    """The most steps in one lap of a cycle."""
    laps: int = 3
    """Those that a finding needs. One call alone needs one more."""
    idle_share: float = 0.6
    """The share of a lap's steps that must be without progress for a finding."""
    doubt_kept: float = 0.5
    """The share of the remaining doubt that each further lap leaves."""
    stuck: float = 0.8
    """The evidence when a `stuck` episode opens. Such a loop need not repeat any call exactly."""
    stuck_doubt_kept: float = 0.8
    """The share of the remaining doubt that each further step of that loop leaves."""
    sweep: int = 6
    """Useful looks of one kind in a row that are recorded as exempt. By their tool alone, they would be a chain."""


class _Link(NamedTuple):
    """One step of a possible chain."""

    step: Step
    key: tuple[object, ...]
    """Equal for steps that have the same place in a cycle."""
    exempt: str | None


class ToolCallChain(DefectDetector):
    """Watches for a sequence of calls that comes round again and again with the same results.

    For each period it counts the steps in a row that match the one a period before. The evidence rises towards 1 with
    the laps of the longest such cycle, and is multiplied by the share of a lap's steps that bring no progress.

    A loop whose calls differ from lap to lap has no period. The stuck detector finds those, so its episodes count too.
    """

    name = "tool_call_chain"
    description = "It repeats a cycle of calls without progress."
    remedy = "Give the agent what it lacks at this point. A rule for the `stuck` alert can nudge or stop it sooner."
    charge = Charge.STRETCH
    dimension = "tool_use"
    warning_evidence = 0.6
    advice = "You are going through the same sequence of calls again and again. Change the approach."
    subscribes_to = (items.Prompt,)
    parameters: ClassVar = ToolCallChainParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._links: deque[_Link] = deque(maxlen=self.parameters.longest_period)
        self._matches: dict[int, int] = {}
        """By period, the steps in a row that have matched. A period without any is left out."""
        self._episode: str | None = None
        self._doubt_in_episode = 1.0
        self._last_reported = 0
        self._sweep_operation = ""
        self._sweep_length = 0

    def on_item(self, item: Item) -> Iterable[Finding]:
        """A prompt begins a new turn."""
        self._break_chain()
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        if not step.result.digest or step.result.status == "declined":
            self._break_chain()
        if not step.result.digest:
            return
        self._add_link(_Link(step.without_text, _key_of(step), self.conversation.reason_to_repeat(step)))
        self.value = 0.0
        yield from self._follow_sweep(step)
        if self._matches:
            yield from self._weigh_cycle(step)
        if self.conversation.stuck.alert and self.conversation.stuck.last_symptom == step.number:
            yield from self._weigh_episode(step)

    def _break_chain(self) -> None:
        self._links.clear()
        self._matches = {}

    def _add_link(self, link: _Link) -> None:
        matches = {}
        for period, earlier in enumerate(reversed(self._links), 1):
            if earlier.key == link.key and earlier.step.batch != link.step.batch:
                matches[period] = self._matches.get(period, 0) + 1
        self._matches = matches
        self._links.append(link)

    def _weigh_cycle(self, step: Step) -> Iterator[Finding]:
        # The cycle that reaches furthest back, by its shortest period.
        period = max(self._matches, key=lambda period: self._matches[period] + period)
        matches = self._matches[period]
        lap = list(self._links)[-period:]
        if period == 1:
            laps: float = matches  # making one call twice is no cycle yet
        else:
            laps = 1 + matches / period
        exempt = next((link.exempt for link in lap if link.exempt), None)
        if not exempt and laps <= step.requested_runs:
            exempt = "the person asked for several runs"

        if exempt:
            is_finding = laps == self.parameters.laps
        else:
            idle_share = _idle_share([link.step for link in lap])
            self.value = (1 - self.parameters.doubt_kept ** (laps - 1)) * idle_share
            ends_lap = matches % period == 0
            is_finding = ends_lap and laps >= self.parameters.laps and idle_share >= self.parameters.idle_share
        if is_finding:
            why = f"The agent went round {_calls_of(lap)} {matches // period + 1} times in a row, and got nothing new."
            first_named = step.number - min(matches + period, STEPS_NAMED) + 1
            if not exempt:
                self._last_reported = step.number
            yield self.finding(step.number, why, range(first_named, step.number), exempt)

    def _weigh_episode(self, step: Step) -> Iterator[Finding]:
        # An exempt session has no alert, and one of replies without calls names no steps.
        alert = next((alert for alert in self.conversation.alerts.open if alert.kind == STUCK and alert.related), None)
        if alert is None:
            return
        if alert.id == self._episode:
            self._doubt_in_episode *= self.parameters.stuck_doubt_kept
        else:
            self._episode = alert.id
            self._doubt_in_episode = 1 - self.parameters.stuck
            if self._last_reported < min(alert.related):
                yield self.finding(step.number, alert.why, alert.related[-STEPS_NAMED:])
        self.value = max(self.value or 0, 1 - self._doubt_in_episode)

    def _follow_sweep(self, step: Step) -> Iterator[Finding]:
        if step.operation not in LOOKS or step.progress is Progress.NOTHING:
            self._sweep_length = 0
            return
        if step.operation != self._sweep_operation:
            self._sweep_operation = step.operation
            self._sweep_length = 0
        self._sweep_length += 1
        length = self.parameters.sweep
        if self._sweep_length != length:
            return
        targets = {link.step.targets for link in list(self._links)[-length:]}
        if step.operation == "read" and len(targets) == 1:
            exempt = "paging"
        elif step.operation == "list":
            exempt = "walking a tree"
        else:
            exempt = "each shows something new"
        why = f"{length} calls in a row {step.operation}, the last being `{step.summary}`."
        yield self.finding(step.number, why, range(step.number - length + 1, step.number), exempt)


def _key_of(step: Step) -> tuple[object, ...]:
    result = step.result
    if result.failure:
        return step.operation, step.targets, result.failure, None
    outcome = None if _only_edits(step) else result.digest
    # Without targets or words, only the call tells two steps apart.
    is_featureless = not step.targets and (result.empty or result.success)
    return step.operation, step.targets, outcome, step.call_digest if is_featureless else None


def _only_edits(step: Step) -> bool:
    return bool(step.effects) and not step.executes


def _idle_share(lap: list[Step]) -> float:
    """The share of the steps without progress. New edits that leave the same failure are none."""
    fails_again = any(step.result.failure and step.result_seen_before for step in lap)
    idle = [step for step in lap if step.progress is Progress.NOTHING or (fails_again and _only_edits(step))]
    return len(idle) / len(lap)


def _calls_of(lap: list[_Link]) -> str:
    calls = [f"`{link.step.summary}`" for link in lap[:CALLS_NAMED]]
    if len(lap) > CALLS_NAMED:
        calls.append("…")
    return " → ".join(calls)
