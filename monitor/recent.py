"""A map that forgets, so that a session's state stays bounded."""

from collections import OrderedDict
from typing import Any, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(OrderedDict[Key, Value]):
    """Holds the `limit` keys that were put last.

    >>> recent = Recent(limit=2)
    >>> [recent.swap(key, number) for number, key in enumerate("abac")]
    [None, None, 0, None]
    >>> list(recent)
    ['a', 'c']
    """

    def __init__(self, limit: int) -> None:
        super().__init__()
        self.limit = limit

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.limit,), None, None, iter(self.items())

    def swap(self, key: Key, value: Value) -> Value | None:
        """Puts the value, and returns the one that it replaces."""
        earlier = self.pop(key, None)
        self[key] = value
        if len(self) > self.limit:
            self.popitem(last=False)
        return earlier
