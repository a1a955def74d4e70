"""Bills each model request of a replay, and lets none be sent that could cost more than the replay has left."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from stallwatch.batch.attribution.protocol import Bill, ReplayFailed
from stallwatch.batch.models import AccountError, Endpoint
from stallwatch.batch.models.errors import refusal
from stallwatch.batch.models.usage import has_price, price_of
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.sources.prices import Price

ADDED_TOKENS = 1000  # that a server may add to a prompt, as for the use of tools
LONGEST_REPLY = 128_000  # tokens, for a request that sets no limit
COMMON_LIMIT = 16_384  # tokens; many models refuse a higher limit
SHORTEST_LIMIT = 4096  # tokens; with less, a reply would likely be cut off
_PROMPT_KINDS = ("input", "cache_read", "cache_write")


class OutOfMoney(ReplayFailed):
    """A replay has reached its share of the cap. What it had done by then is no outcome."""

    def __init__(self) -> None:
        super().__init__("it could have passed the cap in dollars, and was ended")


class ReplayMeter:
    """The account of one replay. It takes one request at a time: `begin`, and then `end` or `refuse`.

    Under a cap, a request is billed at the most that it can cost until its usage is known. So one whose answer is lost
    stays billed.
    """

    def __init__(self, endpoint: Endpoint, prices: Mapping[str, Price], bill: Bill) -> None:
        self._endpoint = endpoint
        self._prices = prices
        self._bill = bill
        self._model = endpoint.model
        self._size = 0
        self._limit = LONGEST_REPLY
        self._is_lowered = False
        self._held = 0.0
        if has_price(endpoint.model, prices):
            bill.usd = 0

    def begin(self, model: str, size: int, limit: int | None, keeps_an_hour: bool = False) -> int | None:
        """For a request of `size` bytes, whose reply may have `limit` tokens. Gives a lower limit if it needs one."""
        self._model = model
        self._size = size
        self._limit = limit or LONGEST_REPLY
        self._is_lowered = False
        self._held = 0
        if self._bill.max_usd is None:
            return None
        if not has_price(model, self._prices):
            raise UserError(f"The model {model} has no known price, so no cap can hold; give it one under `prices`.")

        def most(output: int) -> float:
            prompt = size + ADDED_TOKENS  # no token is shorter than a byte
            written = {"cache_write": prompt, "cache_write_1h": prompt if keeps_an_hour else 0}
            return max(self._price(tokens | {"output": output}) for tokens in (written, {"input": prompt}))

        left = self._bill.max_usd - (self._bill.usd or 0)
        least = most(min(self._limit, SHORTEST_LIMIT))
        self._bill.peak_usd = max(self._bill.peak_usd, (self._bill.usd or 0) + least)
        if least > left:
            raise OutOfMoney
        if most(self._limit) > left:
            self._limit = bisect_right(range(1, (limit or COMMON_LIMIT) + 1), left, key=most)
            self._is_lowered = True
        self._hold(most(self._limit))
        return self._limit if self._is_lowered else None

    def end(self, tokens: Mapping[str, int], size: int, is_cut_off: bool) -> None:
        """For a reply of `size` bytes. Under a cap, bytes stand in for the tokens that a server did not count."""
        counted = dict(tokens)
        if self._bill.max_usd is not None:
            if not any(counted.get(kind) for kind in _PROMPT_KINDS):
                counted["input"] = self._size
            counted["output"] = counted.get("output") or min(size, self._limit)
        self._hold(self._price(counted))
        if is_cut_off and self._is_lowered:
            self._bill.peak_usd = max(self._bill.peak_usd, self._bill.max_usd or 0)
            raise OutOfMoney

    def refuse(self, status: int, body: Any) -> None:
        """For a request that was not served, and so is free. Raises AccountError if no later one will be."""
        self._hold(0)
        error = refusal(self._endpoint, status, body)
        # A harness asks other models for small things, and does without if the key may not use them.
        is_aside = status == 403 and self._model != self._endpoint.model
        if isinstance(error, AccountError) and not is_aside:
            raise error

    def _price(self, tokens: Mapping[str, int]) -> float:
        return price_of(self._model, tokens, self._prices) or 0

    def _hold(self, usd: float) -> None:
        """Bills the present request at this, in place of what it was billed at."""
        if self._bill.usd is not None:
            self._bill.usd = max(0, self._bill.usd - self._held + usd)
        self._held = usd
