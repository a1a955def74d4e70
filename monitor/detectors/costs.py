"""What a finding has cost. A detector only names its kind of `Charge`; the amounts are worked out here.

A step costs the model request that made its call, and calls of one reply share that request. A step is charged to the
first finding of a detector that names it, so the costs of one detector's findings add up. Those of two may overlap.

A finding is never changed. Where a log tells a request's tokens only after its result, the newest step is therefore
taken to cost what the requests before it did.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import median_low

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.stuck.cost import Meter, cost_between
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.merge.spend import Spent
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Cost, Finding
from stallwatch.monitor.steps import Step

REMEMBERED_STEPS = 256  # the tokens of an older one are unknown
TYPICAL_OF = 3  # requests; the middle one is not that which found the cache cold


class Charge(Enum):
    """What a detector's findings are charged with."""

    STEP = auto()
    """The finding's own step."""
    NAMED_STEPS = auto()
    """Its own step, and the related ones."""
    REPEATS = auto()
    """The steps that it names but the first, which had to be tried."""
    STRETCH = auto()
    """Every step from the first that it names to the last."""
    RESULTS = auto()
    """The results that it names, in each request since. The newest of several is still needed."""
    WINDOW = auto()
    """The share of the context window that the detector measures, in each request so far."""


@dataclass(slots=True)
class _Request:
    """The model request that made a batch of calls."""

    number: int
    before: Spent
    after: Spent
    calls: int = 0

    @property
    def cost(self) -> Cost:
        return cost_between(self.calls, self.before, self.after)


@dataclass(slots=True)
class _Account:
    """Of one step."""

    request: _Request
    result_tokens: int
    charged_to: tuple[str, ...] = ()


class Costs:
    """Keeps what the latest steps of one session have cost, and prices findings with that."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._meter = Meter(remembered=1)
        self._accounts: Recent[int, _Account] = Recent(REMEMBERED_STEPS)
        self._requests: deque[_Request] = deque(maxlen=TYPICAL_OF + 1)
        self._batch: int | None = None

    def on_item(self, item: Step | Item) -> None:
        """Called before the detectors are given the item."""
        match item:
            case Step():
                self._on_step(item)
            case items.CallStarted():
                self._meter.on_call()
            case items.Prompt() | items.RepeatedPrompt():
                self._meter.on_prompt()
            case items.ModelRequest():
                self._meter.on_request(item.usage, self._conversation.session.spend.so_far)
                if self._requests:
                    self._requests[-1].after = self._meter.after_step
            case items.TurnEnded(is_by_timer=False):
                self._meter.on_turn_end()

    def of(self, finding: Finding, charge: Charge, value: float | None) -> Cost | None:
        """`value` is what the detector measures now."""
        named = sorted({finding.step, *finding.related})
        match charge:
            case Charge.STEP:
                return self._of_steps([finding.step], finding.defect)
            case Charge.NAMED_STEPS:
                return self._of_steps(named, finding.defect)
            case Charge.REPEATS:
                return self._of_steps(named[1:], finding.defect)
            case Charge.STRETCH:
                return self._of_steps(range(named[0], named[-1] + 1), finding.defect)
            case Charge.RESULTS:
                return self._of_results(sorted({finding.step, *named[:-1]}), finding.defect)
            case Charge.WINDOW:
                tokens = round((value or 0) * (self._conversation.window or 0))
                return Cost(steps=0, tokens=tokens * self._requests_so_far, usd=None)

    @property
    def _requests_so_far(self) -> int:
        return self._requests[-1].number if self._requests else 0

    def _on_step(self, step: Step) -> None:
        self._meter.on_step(step, self._conversation.session.spend.so_far)
        if step.batch != self._batch:
            self._batch = step.batch
            before = self._meter.spent_before(step.number)
            self._requests.append(_Request(self._requests_so_far + 1, before, self._meter.after_step))
        request = self._requests[-1]
        request.after = self._meter.after_step
        request.calls += 1
        self._accounts.swap(step.number, _Account(request, step.result_tokens))

    def _of_steps(self, steps: Sequence[int], detector: str) -> Cost:
        forgotten = sum(step not in self._accounts for step in steps)
        shares = [self._share_of(account.request) for account in self._charge(steps, detector)]
        if forgotten:
            return Cost(steps=len(shares) + forgotten, tokens=None, usd=None)
        return Cost.total(shares)

    def _of_results(self, steps: Sequence[int], detector: str) -> Cost | None:
        """In tokens alone: what a provider asks for a part of a prompt depends on its cache."""
        now = self._requests_so_far
        tokens = sum(
            account.result_tokens * (now - account.request.number) for account in self._charge(steps, detector)
        )
        return Cost(steps=0, tokens=tokens, usd=None) if tokens else None

    def _charge(self, steps: Sequence[int], detector: str) -> list[_Account]:
        """The accounts of those steps that the detector has not been charged with before."""
        accounts = []
        for step in steps:
            account = self._accounts.get(step)
            if account and detector not in account.charged_to:
                account.charged_to += (detector,)
                accounts.append(account)
        return accounts

    def _share_of(self, request: _Request) -> Cost:
        """What one of its calls costs."""
        calls = request.calls
        cost = request.cost
        if request is self._requests[-1]:
            calls += sum(call.batch == self._batch for call in self._conversation.session.unanswered_calls)
            if not cost.tokens and not cost.usd:
                cost = self._typical_cost() or cost
        return Cost(
            steps=1,
            tokens=round(cost.tokens / calls) if cost.tokens else None,
            usd=cost.usd / calls if cost.usd else None,
        )

    def _typical_cost(self) -> Cost | None:
        earlier = [request.cost for request in self._requests][:-1]
        if not earlier:
            return None
        prices = [cost.usd for cost in earlier if cost.usd]
        return Cost(steps=1, tokens=earlier[-1].tokens, usd=median_low(prices) if prices else None)
