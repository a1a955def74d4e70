"""A host's own events with planted ones among them. Later times and token counts move by what was planted."""

import posixpath
from collections import deque
from datetime import timedelta
from itertools import count

from .agent import Agent
from .dialects import DIALECTS


class Unfit(Exception):
    """The host has no room for this form."""


class Splice:
    def __init__(self, host, library, random):
        self.host, self.random = host, random
        self.dialect = DIALECTS[host.fact("harness")](host.cwd)
        self.prefix = host.contexts[0]
        self.now = host.fact("time")
        self.events = []
        self.played = []
        """The host's own steps so far."""
        self.main = Agent(self, host.events[0].session, self.prefix)
        self.agents = [self.main]
        self._files = iter(random.sample(library, len(library)))
        self._turns = deque(host.turns)
        self._ids = count(1)
        self._delay = timedelta()
        self._own_context = self.prefix
        self._play_turn()

    def new_id(self):
        return f"planted-{next(self._ids)}"

    def wait(self, seconds):
        self._delay += timedelta(seconds=seconds)
        self.now += timedelta(seconds=seconds)

    def file(self):
        """A real file from another run, which the host never names."""
        for file in self._files:
            if posixpath.basename(file.path) not in self.host.calls_text:
                return file
        raise Unfit

    def files(self, fewest, most):
        return [self.file() for _ in range(self.random.randint(fewest, most))]

    def play(self, steps):
        """Lets the host take at least so many of its own steps."""
        goal = len(self.played) + steps
        while self._turns and len(self.played) < goal:
            self._play_turn()

    def somewhere(self, leaving=1):
        """Plays the host up to a place with some of its steps still to come, and gives its agent."""
        room = len(self.host.steps) - leaving
        if room < 2:
            raise Unfit
        self.play(self.random.randint(2, room))
        if len(self.host.steps) - len(self.played) < leaving:
            raise Unfit
        return self.main

    def ahead(self, steps):
        """The host's events during its next steps."""
        for turn in self._turns:
            if steps <= 0:
                return
            steps -= sum(event.type == "call" for event in turn)
            yield from turn

    def claim_every_step(self):
        """For what is planted in the prompt, and so has no steps of its own."""
        self.main.planted.update(range(len(self.host.steps) + self.main.steps + 1))

    def set_window(self, tokens):
        self.main.emit("session", context_window=tokens)

    def finish(self):
        while self._turns:
            self._play_turn()
        return self.events

    def _play_turn(self):
        for event in self._turns.popleft():
            changes = {}
            if event.time:
                self.now = changes["time"] = event.time + self._delay
            if event.type == "call":
                self.played.append(self.host.steps[len(self.played)])
                self.main.steps += 1
            elif event.type == "compaction" and not event.cleared:
                self.main.context = self._own_context  # what was planted goes with the rest
            elif event.type == "usage" and event.context:
                added = max(self.main.context - self._own_context, -event.context // 2)
                self._own_context, self.main.context = event.context, event.context + added
                changes |= {"context": self.main.context, "cache_read": max(0, (event.cache_read or 0) + added)}
            self.events.append(event.model_copy(update=changes))
