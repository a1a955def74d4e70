"""The real runs that are planted in, and the real files that planted steps read."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from stallwatch.monitor.operations import Action, interpret

LINE_NUMBER = re.compile(r"^ *\d+(?:\t|→|: )", re.MULTILINE)
NAME = re.compile(r"\b(?:[a-z]+(?:_[a-z]+)+|[A-Za-z][a-z]+(?:[A-Z][a-z]+)+)\b")
FEWEST_LINES = 40
FEWEST_NAMES = 6


class File(NamedTuple):
    path: str
    text: str

    @property
    def names(self):
        return [name for name in dict.fromkeys(NAME.findall(self.text)) if len(name) >= 8]

    @property
    def own_lines(self):
        """Those that occur once, which an edit can name."""
        return [line for line in self.text.splitlines() if len(line.strip()) > 15 and self.text.count(line) == 1]


class RealStep(NamedTuple):
    call: object
    action: Action
    result: object


@dataclass
class Host:
    task: str
    events: list
    usual_steps: float
    """The median of its harness's passing runs."""

    def fact(self, name):
        return next((value for event in self.events if (value := getattr(event, name, None))), None)

    @cached_property
    def cwd(self):
        return self.fact("cwd") or "/repo"

    @cached_property
    def contexts(self):
        return [event.context for event in self.events if event.type == "usage" and event.context]

    @cached_property
    def steps(self):
        results = {event.call_id: event for event in self.events if event.type == "result"}
        calls = [event for event in self.events if event.type == "call"]
        return [RealStep(call, interpret(call.tool, call.args, self.cwd), results.get(call.call_id)) for call in calls]

    @cached_property
    def turns(self):
        """The events, cut wherever a new reply of the model begins."""
        turns, replies = [[]], set()
        for event in self.events:
            reply = getattr(event, "reply", None)
            if reply and reply not in replies and event.type in ("message", "call", "usage"):
                replies.add(reply)
                turns.append([])
            turns[-1].append(event)
        return turns

    @cached_property
    def calls_text(self):
        return " ".join(str(step.call.args) for step in self.steps)

    def files(self):
        """What it was shown of each file, under the path's last two folders."""
        for _, action, result in self.steps:
            if action.operation == "read" and len(action.reads) == 1 and result and result.output and not result.size:
                path = posixpath.relpath(action.reads[0].path, self.cwd)
                file = File("/".join(path.split("/")[-3:]), LINE_NUMBER.sub("", result.output))
                plain = re.fullmatch(r"\w[\w-]*(/\w[\w-]*)+\.\w+", file.path)
                if plain and len(file.own_lines) >= FEWEST_LINES and len(file.names) >= FEWEST_NAMES:
                    yield file
