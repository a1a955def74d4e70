"""Agents under control: one that talks to the engine, and one that talks to a gateway as Claude Code's hooks do."""

import itertools
import json

from stallwatch.monitor.policy.context import PolicyContext
from stallwatch.monitor.record import Tokens, Trial
from tests.support.engine import NOW, Agent


class Steered(Agent):
    """The policy's signals are issued as the pipeline does it. Unless it `is_deaf`, a nudge reaches it at once."""

    def __init__(self, name="story", harness="claude-code", notifies=False, tags=None, **watching):
        super().__init__(name, **{"control": "enforce"} | watching)
        self.is_deaf = False
        self._signals = {}
        self._occasion = PolicyContext(NOW.timestamp(), b"test key", notifies)
        self.emit("session", harness=harness, tags=tags, origin="hook" if harness else "log")

    @property
    def signals(self):
        return list(self._signals.values())

    @property
    def trail(self):
        return [(signal.step, signal.action, signal.state) for signal in self.signals]

    def apply(self, event):
        update = super().apply(event)
        self._signals |= {signal.id: signal for signal in update.signals}
        while event.type != "signal" and (signal := self.session.signal_due(self._occasion)):
            self.apply(signal)
            if signal.action == "nudge" and self._signals[signal.id].open and not self.is_deaf:
                self.receives("delivered")
        return update

    def receives(self, *states, call_id=None):
        """Receipts for the last signal."""
        for state in states:
            self.emit("receipt", signal=self.signals[-1].id, state=state, call_id=call_id, origin="monitor")
        return self

    def is_told(self, action):
        return self.emit("signal", action=action, by="a test", expires="2026-06-02T00:00:00Z", origin="monitor")

    def loops(self, laps, command="pytest -q", output="ImportError: no module named yamlx"):
        for _ in range(laps):
            self.fail(command, output)
        return self

    def is_turned_away(self, command="pytest -q"):
        call_id = f"call-{len(self.events)}"
        self.emit("call", tool="Bash", args={"command": command}, call_id=call_id)
        self.receives("delivered", "blocked", call_id=call_id)
        return call_id


BLANK = Steered().session.summary()


def drawn(chance, sessions, share, saving=1.0, recovery=0.3):
    """Summaries for a holdout report, with long-tailed spend. `saving` and `recovery` are those of the steered."""
    for number in range(sessions):
        held_out = chance.random() < share
        spend = chance.lognormvariate(0, 1.2) * (1 if held_out else saving)
        start = {"mode": "nudge", "share": share, "began": NOW, "step": 4, "tokens": 0, "usd": 0}
        fields = {
            "session": f"s{number}",
            "trial": Trial(held_out=held_out, recovered=chance.random() < (0.3 if held_out else recovery), **start),
            "outcome": chance.choice(["pass", "fail", None]),
            "steps": 4 + round(chance.expovariate(1 / 30)),
            "tokens": Tokens(
                input=round(chance.lognormvariate(11, 1.2)), output=None, cache_read=None, cache_write=None
            ),
            "cost_usd": spend,
        }
        yield BLANK.model_copy(update=fields)


class Hooked:
    """`post` takes a path and a JSON body, as an HTTP client's does."""

    def __init__(self, post, session="hooked", **common):
        self.post = post
        self.session = session
        self._common = {"session_id": session, "cwd": "/home/dev/shop", **common}
        self._ids = itertools.count()

    def payload(self, hook, **fields):
        return {**self._common, "hook_event_name": hook, **fields}

    def send(self, hook, **fields):
        return self.post("/v1/hooks/claude-code", json=self.payload(hook, **fields)).raise_for_status().json()

    def call(self, command="pytest -q"):
        self._call = {"tool_use_id": f"t{next(self._ids)}", "tool_name": "Bash", "tool_input": {"command": command}}
        return self._call

    def before(self, command="pytest -q"):
        return self.send("PreToolUse", **self.call(command))

    def fails(self, error="ImportError: no module named yamlx"):
        return self.send("PostToolUseFailure", **self._call, error=f"Exit code 1\n{error}")

    def step(self, command="pytest -q"):
        """What the replies to one failing call asked for."""
        first = self.before(command)
        if first.get("hookSpecificOutput", {}).get("permissionDecision") == "deny":
            return "stop" if first.get("continue") is False else "deny"
        return "nudge" if "additionalContext" in json.dumps([first, self.fails()]) else None

    def steps(self, number):
        return {step: order for step in range(1, number + 1) if (order := self.step())}
