"""The builder: a story says what an agent does and sees, in no harness's words."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random
from statistics import median_low
from typing import Any, Literal
from uuid import UUID

from . import filler

# The lap that ends at the deadline, for one call, a pair and a longer cycle.
DEADLINE_LAP = {1: 6, 2: 5, 3: 4}
DEADLINE_LAP_IF_VARIED = {1: 12, 2: 8, 3: 6}
END_WITH_A_CALL = {"swe-agent", "swe-agent-old", "mini-swe-agent", "openhands", "cline-task"}


@dataclass
class Step:
    kind: Literal["shell", "keys", "read", "edit", "write", "search", "tool", "finish"]
    subject: str
    """The command, keys, path, pattern or tool name."""
    output: str = ""
    code: int | None = 0
    """None while the process runs. Not 0 for an edit that did not apply."""
    seconds: float = 0.1
    text: str = ""
    """The whole file after the step."""
    first: int = 1
    last: int = 1
    """With `first`, the lines that were read or replaced."""
    old: str = ""
    new: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    id: str = ""

    def lines(self, first: int, last: int, form: str = "{1}") -> str:
        """Lines of the file, each put with its number into `form`."""
        numbered = enumerate(self.text.splitlines(), 1)
        return "\n".join(form.format(number, line) for number, line in numbered if first <= number <= last)


@dataclass
class Turn:
    role: Literal["user", "agent", "compaction"]
    text: str
    id: str
    time: datetime
    context: int
    steps: list[Step] = field(default_factory=list)
    is_automatic: bool = False
    """A prompt that a goal, a hook or a schedule has sent. Not every format can tell it from a person's."""

    @property
    def end(self) -> datetime:
        return self.time + timedelta(seconds=sum(step.seconds for step in self.steps))

    @property
    def cached(self) -> int:
        return self.context * 9 // 10

    @property
    def written(self) -> int:
        return 40 + (len(self.text) + sum(len(step.subject + step.old + step.new) for step in self.steps)) // 4


class Story:
    def __init__(self, name: str, why: str, harness: str, cwd: str) -> None:
        self.name, self.why, self.harness, self.cwd = name, why, harness, cwd
        self.random = Random(name)
        self.id = str(UUID(self.hex(32), version=4))
        self.now = datetime(2026, 5, 4, tzinfo=UTC) + timedelta(seconds=self.number(0, 3_000_000))
        self.turns: list[Turn] = []
        self.files: dict[str, str] = {}
        self.episode: tuple[int, int] | None = None
        self._context = 9000
        self._remark = ""
        self._batch: Turn | None = None

    @property
    def steps(self) -> list[Step]:
        return [step for turn in self.turns for step in turn.steps]

    def loop(self, laps: int, varied: bool = False) -> Iterator[int]:
        """Count the laps of the stuck episode, and label it. `varied` gives more time: the calls keep changing."""
        before, ends = len(self.steps), []
        for lap in range(laps):
            yield lap
            ends.append(len(self.steps))
        size = median_low(end - start for start, end in zip([before, *ends], ends, strict=False))
        if size == 0:  # prose is no step, so an alert may name the one before or after
            self.episode = before, before + 1
        else:
            lap = (DEADLINE_LAP_IF_VARIED if varied else DEADLINE_LAP)[min(size, 3)]
            self.episode = before + 1, ends[lap - 1]

    def due_by(self, steps: int) -> None:
        """Moves the deadline to so many steps after the onset, for a loop that shows only over a long stretch."""
        assert self.episode
        self.episode = self.episode[0], self.episode[0] + steps

    def hex(self, digits: int) -> str:
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    def number(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def about(self, value: float) -> str:
        return f"{value * self.random.uniform(0.8, 1.2):.2f}"

    def file(self, path: str, *lines: str, blocks: int = 8) -> str:
        """Make a file of ordinary code with `lines` in its middle, and return its path."""
        above, below = (filler.code(path, blocks, self.random) for _ in range(2))
        self.files[path] = "\n".join([above, *lines, "", below])
        return path

    def line(self, path: str, part: str) -> int:
        text = self.files[path]
        return text.count("\n", 0, text.index(part)) + 1

    def explore(self, *paths: str) -> None:
        """The ordinary work that opens a session."""
        for path in paths:
            if path not in self.files:
                self.file(path, blocks=4)
        self.say("I'll start with the layout and the recent history.")
        self.sh("git ls-files | head -50", *sorted({".gitignore", "LICENSE", "README.md", *self.files}))
        self.sh("git log --oneline -4", *(f"{self.hex(7)} {filler.subject(self.random)}" for _ in range(4)))
        if self.number(0, 1):
            self.sh("git status", "On branch main", "nothing to commit, working tree clean")
        for path in paths:
            self.read(path)

    def turn(self, role: Literal["user", "agent", "compaction"], text: str) -> Turn:
        self.now += timedelta(seconds=self.random.uniform(2, 7) * (30 if role == "user" else 1))
        self.turns.append(Turn(role, text, self.hex(24), self.now, self._context))
        self._context = 11000 if role == "compaction" else self._context + len(text) // 4
        return self.turns[-1]

    def prod(self, text: str, after: float = 1) -> None:
        """A machine begins a turn, so many seconds after the last one."""
        self.now += timedelta(seconds=after)
        self.turns.append(Turn("user", text, self.hex(24), self.now, self._context, is_automatic=True))

    def say(self, text: str) -> None:
        """The words that go with the next call."""
        self._remark = text

    def finish(self, text: str) -> None:
        if self.harness in END_WITH_A_CALL:
            self.say(text)
            self.add(Step("finish", text))
        else:
            self.turn("agent", text)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """The calls inside go out in one reply."""
        self._batch = self._reply()
        yield
        self._batch = None

    def sh(self, command: str, *output: str, code: int | None = 0, seconds: float = 1) -> None:
        self.add(Step("shell", command, "\n".join(output), code, seconds))

    def keys(self, keys: str, *output: str, code: int | None = None, seconds: float = 1) -> None:
        """Type into the running process. With no keys, this is a poll."""
        self.add(Step("keys", keys, "\n".join(output), code, seconds))

    def tool(self, name: str, args: dict[str, Any], *output: str, code: int = 0, seconds: float = 1) -> None:
        self.add(Step("tool", name, "\n".join(output), code, seconds, args=args))

    def read(self, path: str, first: int = 1, count: int = 200) -> None:
        text = self.files[path]
        self.add(Step("read", path, text=text, first=first, last=min(first + count - 1, len(text.splitlines()))))

    def search(self, pattern: str) -> None:
        hits = [
            f"{path}:{number}:{line}"
            for path, text in self.files.items()
            for number, line in enumerate(text.splitlines(), 1)
            if pattern in line
        ]
        self.add(Step("search", pattern, "\n".join(hits), 0 if hits else 1))

    def write(self, path: str, *lines: str) -> None:
        self.files[path] = "\n".join(lines) + "\n"
        self.add(Step("write", path, text=self.files[path], new=self.files[path]))

    def edit(self, path: str, old: str, new: str, rejected: str = "") -> None:
        """Replace the first `old`. It fails if there is none, or if the harness's linter has `rejected` it."""
        text = self.files[path]
        step = Step("edit", path, rejected, 1 if rejected or old not in text else 0, text=text, old=old, new=new)
        if old in text:
            step.first = self.line(path, old)
            step.last = step.first + old.count("\n")
            step.old = step.lines(step.first, step.last)
            step.new = step.old.replace(old, new, 1)
            step.text = text.replace(old, new, 1)
        if not step.code:
            self.files[path] = step.text
        self.add(step)

    def _reply(self) -> Turn:
        remark, self._remark = self._remark, ""
        return self.turn("agent", remark)

    def add(self, step: Step) -> None:
        step.id = f"call_{self.hex(20)}"
        step.seconds *= self.random.uniform(1, 1.05)
        (self._batch or self._reply()).steps.append(step)
        self.now += timedelta(seconds=step.seconds)
        self._context += 120 + len(step.output) // 4 + 10 * (step.last - step.first)


@dataclass
class Plot:
    harness: str
    cwd: str
    prompt: str
    tell: Callable[[Story], None]

    def play(self) -> Story:
        played = Story(self.tell.__name__.replace("_", "-"), self.tell.__doc__ or "", self.harness, self.cwd)
        played.turn("user", self.prompt)
        self.tell(played)
        return played


def story(harness: str, cwd: str, prompt: str) -> Callable[[Callable[[Story], None]], Plot]:
    """Declare a story. Its docstring is the label's `why`, and it is stuck if it has a `loop`."""
    return lambda tell: Plot(harness, cwd, prompt, tell)
