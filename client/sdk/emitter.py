"""Takes events from an agent at once, and delivers them from a thread of its own.

Calls may come from any thread or forked process. What is not delivered when the program ends goes to the spool. The
next program that uses the SDK with this monitor sends it, and so does a `watch` with the same data folder.
"""

import json
import logging
import os
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from stallwatch.client import cutting, gaps
from stallwatch.client.redact import Calls, Redactor
from stallwatch.client.sdk.destination import Destination
from stallwatch.client.sdk.payload import sendable, weight
from stallwatch.client.spool import Spool

MAX_WAITING = 32 * 2**20  # bytes of memory
BODY_BYTES = 2**20
LINGER = 0.05  # seconds for which a burst of events may gather
PATIENCE = 3.0  # seconds for one delivery, and for all that is left when the program ends
RETRY = 2.0

Event = dict[str, Any]

log = logging.getLogger("stallwatch")


@lru_cache(maxsize=64)
def warn_once(sentence: str) -> None:
    log.warning("stallwatch: %s", sentence)


@contextmanager
def harmless(doing: str) -> Iterator[None]:
    """A fault in watching an agent must not reach the agent."""
    try:
        yield
    except Exception as error:  # noqa: BLE001
        warn_once(f"could not {doing}: {error}.")


class Emitter:
    """Its thread lives only while there is work, and is no daemon, so Python waits for the last events by itself.

    An `atexit` handler would not do: it may start no thread, and does not run in `multiprocessing`'s children.
    """

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self._redactor = Redactor(destination.key.encode(errors="replace"))
        self._calls = Calls(self._redactor)
        destination.spool()  # imports what it needs now: once the program is ending, some imports fail
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def emit(self, event: Event) -> None:
        if weight(event) > cutting.MAX_BYTES:  # or one large result would take the room of all that follow
            event = cutting.fitted(event, self._redactor.text) or _gap(event, 1)
        with self._lock:
            if self._weight < MAX_WAITING:
                self._waiting.append(event)
                self._weight += weight(event)
            elif event["session"] in self._gaps:
                self._gaps[event["session"]]["lost"] += 1
            else:
                self._waiting.append(self._gaps.setdefault(event["session"], _gap(event, 1)))
        self._wake()

    def flush(self, seconds: float) -> None:
        if worker := self._worker:
            worker.join(seconds)

    def send_now(self) -> threading.Event:
        """Hurries what was emitted so far, whatever other threads add. The event is set once that is sent or kept."""
        sent = threading.Event()
        with self._lock:
            self._awaited.append(sent)
            self._hurry.set()
        self._wake()
        return sent

    def sendable(self, event: Event) -> Event:
        """A gap, if no cut makes it fit."""
        event = self._calls.redact(event)
        return cutting.fitted(sendable(event, self._redactor), self._redactor.text) or _gap(event, 1)

    def _start_afresh(self) -> None:
        self._awaited: list[threading.Event] = []
        self._hurry = threading.Event()
        self._lock = threading.RLock()  # a signal handler may emit too
        self._waiting: list[Event] = []
        self._weight = 0
        self._gaps: dict[str, Event] = {}
        self._uncounted: Counter[str] = Counter()  # losses that no file could take, by their owner in JSON
        self._worker: threading.Thread | None = None
        self._retry = threading.Timer(RETRY, self._wake)

    def _wake(self) -> None:
        with self._lock, harmless("start a thread"):
            if self._worker is None:
                worker = threading.Thread(target=self._work, name="stallwatch", daemon=False)
                worker.start()
                self._worker = worker

    def _work(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while True:
            self._hurry.wait(LINGER)
            if threading.main_thread().is_alive():
                deadline = time.monotonic() + PATIENCE
            with self._lock:
                events, self._waiting, self._weight, self._gaps = self._waiting, [], 0, {}
                awaited, self._awaited = self._awaited, []
                self._hurry.clear()
            spool = self.destination.spool()
            with harmless("deliver events"):
                self._catch_up(spool, deadline)
                for body in self._bodies(events):
                    self._deliver(spool, body, deadline)
            for sent in awaited:
                sent.set()
            with self._lock:
                if not (self._waiting or self._awaited):
                    self._worker = None
                    if spool.backlog() or spool.losses.unreported() or self._uncounted:
                        self._retry_later()
                    return

    def _catch_up(self, spool: Spool, deadline: float) -> None:
        """Sends what waits on disk, and then the gaps for what found no room there."""
        with suppress(OSError):
            if not spool.send_backlog(deadline, deadline):
                return
            for owner, lost in list(self._uncounted.items()):
                spool.post(self.destination.route, self._line(_gap(json.loads(owner), lost)), deadline)
                del self._uncounted[owner]

    def _deliver(self, spool: Spool, body: bytes, deadline: float) -> None:
        route = self.destination.route
        url = self.destination.url
        with suppress(OSError):
            if not spool.backlog():
                answer = spool.send(route, body, deadline)
                if answer is None or "rejected" in answer:
                    warn_once(f"{url} refused an event; docs/event.schema.json says what its fields may hold.")
                return
        if spool.put(route, body):
            warn_once(f"{url} is down or slow, or refuses the token, so events wait in {spool.folder}.")
            return
        try:
            spool.count_lost(route, body.splitlines())
        except OSError:
            for owner, lost in gaps.by_owner(route, body.splitlines()):
                if owner:
                    self._uncounted[json.dumps(owner)] += lost
        warn_once(f"{url} does not take events, and there is no room for them in {spool.folder}.")

    def _bodies(self, events: list[Event]) -> Iterator[bytes]:
        body = bytearray()
        for event in events:
            body += self._line(event)
            if len(body) >= BODY_BYTES or event is events[-1]:
                yield bytes(body)
                body.clear()

    def _line(self, event: Event) -> bytes:
        return json.dumps(self.sendable(event)).encode() + b"\n"

    def _retry_later(self) -> None:
        self._retry.cancel()
        self._retry = threading.Timer(RETRY, self._wake)
        self._retry.daemon = True
        with harmless("start a thread"):
            self._retry.start()


def _gap(event: Event, lost: int) -> Event:
    envelope = {name: event[name] for name in ("session", "parent", "root", "time") if name in event}
    return envelope | {"v": 1, "id": uuid.uuid4().hex, "type": "gap", "lost": lost}
