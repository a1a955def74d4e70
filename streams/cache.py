"""The sessions that a process keeps in memory. It only saves work: any of them can be rebuilt from the journal."""

import pickle
import zlib
from typing import Generic, TypeVar

State = TypeVar("State")

READY = 1000  # sessions; one of 60 steps takes some 300 kB
PACKED_BYTES = 300 * 2**20  # for those that have been quiet for longer, at an eighth of their size


class SessionCache(Generic[State]):
    """What is packed never leaves the process, so its format is free to change."""

    def __init__(self, ready: int = READY, packed_bytes: int = PACKED_BYTES) -> None:
        self._limits = ready, packed_bytes
        self.clear()

    def __len__(self) -> int:
        return len(self._ready) + len(self._packed)

    def clear(self) -> None:
        self._ready: dict[str, tuple[State, int]] = {}
        self._packed: dict[str, tuple[bytes, int]] = {}
        self._bytes = 0

    def take(self, id: str, seq: int) -> State | None:
        """Removes the session, and gives it if it has had just the events up to `seq`."""
        if id in self._ready:
            session, had = self._ready.pop(id)
            return session if had == seq else None
        packed, had = self._packed.pop(id, (b"", -1))
        self._bytes -= len(packed)
        return pickle.loads(zlib.decompress(packed)) if had == seq else None

    def keep(self, id: str, seq: int, session: State) -> None:
        most_ready, most_bytes = self._limits
        self._ready[id] = session, seq
        if len(self._ready) > most_ready:
            quietest = next(iter(self._ready))
            state, had = self._ready.pop(quietest)
            packed = zlib.compress(pickle.dumps(state, pickle.HIGHEST_PROTOCOL), 1)
            self._packed[quietest] = packed, had
            self._bytes += len(packed)
        while self._bytes > most_bytes:
            self._bytes -= len(self._packed.pop(next(iter(self._packed)))[0])
