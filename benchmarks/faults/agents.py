"""Sends sessions to the gateways as careful clients would: in order, and again until they are acknowledged."""

import random
import threading
import time
from collections import Counter

import httpx

from benchmarks import traffic
from stallwatch.monitor.events import MARK, Facts

AT_ONCE = 40  # sessions of one sender
REPEATED = 0.05  # of the requests, an acknowledged one is sent once more
SLOWER = 20
ASKING = 0.2  # of the requests, signals are fetched after it


class Sender:
    """It sends `rate` events a second at most, and beyond `allowed` just a trickle."""

    def __init__(self, name, recorded, gateways, seed, rate):
        self.total = sum(map(len, recorded)) + len(recorded)
        self.allowed = self.sent = 0
        self.acknowledged = {}
        """Each session's events, as the lines that were sent."""
        self.nudges, self.counts, self.stop = Counter(), Counter(), threading.Event()
        self._name, self._recorded, self._gateways, self._rate = name, recorded, gateways, rate
        self._chance, self._luck = random.Random(f"{seed} {name}"), random.Random()

    def run(self):
        obeys = Facts(v=1, id="-", session="-", type="session", obeys=["nudge"])
        waiting = [(f"{self._name}-{number}", [obeys, *run]) for number, run in enumerate(self._recorded)]
        playing = []
        while (waiting or playing) and not self.stop.is_set():
            while waiting and len(playing) < AT_ONCE:
                name, run = waiting.pop()
                playing.append((name, traffic.as_session(run, name)))
            name, events = entry = self._chance.choice(playing)
            size, began = self._chance.choice([1, 2, 4, 4, 8, 40]), time.monotonic()
            lines = [event.encode() for _, event in zip(range(size), events, strict=False)]
            if not lines:
                playing.remove(entry)
                self._ask(name)
                continue
            self._send(lines)
            (earlier := self.acknowledged.setdefault(name, [])).extend(lines)
            self.sent += len(lines)
            if self._chance.random() < REPEATED:
                start = self._chance.randrange(len(earlier))
                self._send(again := earlier[start : start + size])
                self.counts["repeated events"] += len(again)
            if self._chance.random() < ASKING:
                self._ask(name)
            while time.monotonic() < began + len(lines) / self._rate * (SLOWER if self.sent >= self.allowed else 1):
                time.sleep(0.005)

    def _send(self, lines):
        while not self._post("/v1/events", content="\n".join(lines).encode()) and not self.stop.wait(0.2):
            self.counts["requests sent again"] += 1

    def _ask(self, session):
        if answer := self._post("/v1/signals", json={"v": 1, "id": "-", "session": session, "type": "wait"}):
            self.nudges[session] += answer.json().get("nudge", "").count(MARK)

    def _post(self, path, **body):
        # Not by the seed: how often it must try depends on the clock, and would shift all that follows.
        try:
            answer = self._luck.choice(self._gateways).http.post(path, **body)
        except httpx.TransportError:
            return None
        if answer.status_code in (429, 503) and "Retry-After" in answer.headers:
            return None
        return answer.raise_for_status()
