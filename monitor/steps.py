"""The view of a step that all detectors share: what it did, what came back, and whether any of that was new."""

import re
import zlib
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import NamedTuple

from stallwatch.monitor.atoms import Atom, atoms_of
from stallwatch.monitor.events import in_utc
from stallwatch.monitor.operations import Action, Operation
from stallwatch.monitor.pairing import Pair
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.results import Reading, only_looks, read_result
from stallwatch.monitor.spend import Spent
from stallwatch.monitor.text import digest, excerpt
from stallwatch.monitor.world import Effect, World

KEPT_SUBJECT = 300
REMEMBERED = 256
REMEMBERED_LINES = 2000  # and as many older ones
NEW_LINES = 0.1  # the share of a look's lines that must be unseen for it to tell something
_DEBUGGING = re.compile(r"DEBUG|\bdbg!|console\.(?:log|debug)|stderr\.write|\bvar_dump|System\.(?:out|err)\.print")
_LINE_NUMBERS = b"0123456789 \t:|-"


class Gain(IntEnum):
    """What a step brought, from least to most."""

    NOTHING = 0
    INFORMATION = 1
    CHANGE = 2
    """A state that the files or the machine have not had."""
    VERDICT = 3
    """A call that was made before has a result that none has had."""
    BREAKTHROUGH = 4
    """A call that failed now succeeds."""


@dataclass(slots=True)  # a frozen one takes five times as long to make
class Step:
    number: int
    batch: int
    """Steps that the model issued together share a batch."""
    time: datetime | None
    spent: Spent
    """Before the model request that made the call."""
    tool: str
    operation: Operation
    atoms: tuple[Atom, ...]
    targets: tuple[str, ...]
    summary: str
    """The call in a few words, such as `pytest -q` or `Read app.py`."""
    subject: str
    """The command, pattern or path."""
    sought: str
    call: str
    """Equal for calls that do the same, however they are described."""
    pause: float
    polls: bool
    executes: bool
    mutates: bool
    """It changes more than files. An install that fails does not."""
    after_edit: bool
    """Files of the project have changed since something was last run."""
    instruments: bool
    """It adds output for debugging, which is meant to change nothing else."""
    checks: str | None
    """The file that it looks at right after a command edited it. Such a command does not say whether it did."""
    result: Reading
    effects: dict[str, Effect]
    """What became of each file that it wrote."""
    world: int
    """Changes whenever the files or the machine do."""
    undisturbed: bool
    """The same call was made before, and the world has not changed since."""
    other_failure: bool
    """If it failed, then not in the way of the last failure."""
    repeats: bool
    """The same call had the same result before."""
    familiar: bool
    """Some call had this result before."""
    verbatim: bool
    """And in the same words, so not even with more debugging output."""
    on_baseline: bool
    """It ran on files that were just restored, to compare with them."""
    gain: Gain


class _LastTime(NamedTuple):
    failed: bool
    world: int


class StepView:
    def __init__(self) -> None:
        self._files = World()
        self._mutations = 0
        self._last_run_on = 0
        self._edited_blindly: tuple[str, ...] = ()
        self._failure: str | None = None
        self.forget()

    def forget(self) -> None:
        """After a person's prompt, reading something again is as good as reading it for the first time."""
        self._answers: Recent[str, bool] = Recent(REMEMBERED)
        self._results: Recent[str, bool] = Recent(REMEMBERED)
        self._last_time: Recent[str, _LastTime] = Recent(REMEMBERED)
        self._lines: set[int] = set()
        self._older_lines: set[int] = set()

    def step(self, pair: Pair) -> Step:
        action, call = pair.action, digest(pair.action.identity)
        result = read_result(pair.result, action)
        worked = bool(result.digest) and result.status not in ("declined", "cancelled") and not result.failure
        # In a shell, the part that fails is mostly the check after the edit.
        applied = worked or bool(result.failure and action.in_shell and action.executes and result.status != "blocked")
        is_check = action.operation == "test" or (action.executes and call in self._last_time)
        effects = self._files.apply(action.writes if applied else (), checked=is_check)
        repeats = bool(result.digest and self._answers.swap(call + result.digest, True))
        verbatim = bool(result.digest and self._results.swap(result.digest, True))
        familiar = bool(self._results.swap(f"!{result.failure}", True)) if result.failure else verbatim
        mutated = action.mutates and worked and not repeats
        # We cannot see what a new script or tool does, so it gets the benefit of the doubt.
        unknown = action.executes and action.operation in ("run", "other") and worked and call not in self._last_time
        self._mutations += mutated or unknown
        world = self._files.state + self._mutations
        before = self._last_time.swap(call, _LastTime(result.failure is not None, world))
        undisturbed = before is not None and before.world == world
        if only_looks(action) and worked:
            news = self._shows_new_lines(pair) and not result.empty
            gain = Gain.NOTHING if not news else Gain.VERDICT if undisturbed else Gain.INFORMATION
        else:
            changed = mutated or not {"new", "splice", "resume"}.isdisjoint(effects.values())
            gain = _gain(action, before, worked, changed, news=bool(result.digest) and not familiar)
        edited, self._edited_blindly = self._edited_blindly, ()
        if action.in_shell:
            self._edited_blindly = tuple(path for path, effect in effects.items() if effect != "restore")
        after_edit = self._files.project_state != self._last_run_on
        self._last_run_on = self._files.project_state if action.executes else self._last_run_on
        other_failure, self._failure = result.failure != self._failure, result.failure or self._failure
        return Step(
            number=pair.sighting.number,
            batch=pair.batch,
            time=pair.call.time and in_utc(pair.call.time),
            spent=pair.spent,
            tool=pair.call.tool,
            operation=action.operation,
            atoms=atoms_of(pair.sighting.number, action, result.failure is not None, repeats),
            targets=action.targets,
            summary=summary_of(pair.call.tool, action),
            subject=action.subject[:KEPT_SUBJECT],
            sought=(action.pattern or "")[:KEPT_SUBJECT],
            call=call,
            pause=action.pause,
            polls=action.polls,
            executes=action.executes,
            result=result,
            effects=effects,
            world=world,
            undisturbed=undisturbed,
            other_failure=other_failure,
            mutates=action.mutates and not (result.failure and action.operation == "install"),
            after_edit=after_edit,
            instruments=any(
                _DEBUGGING.search(w.new) and not _DEBUGGING.search(w.old) for w in action.writes if w.kind != "create"
            ),
            checks=next((path for path in edited if _shows(pair, path)), None),
            repeats=repeats,
            familiar=familiar,
            verbatim=verbatim,
            on_baseline=action.executes and self._files.is_just_restored,
            gain=gain,
        )

    def _shows_new_lines(self, pair: Pair) -> bool:
        """Lines are known with their file and without their numbers, so a shifted window is nothing new."""
        is_read = pair.action.operation == "read"
        salt = int(digest(*pair.action.targets)[:8], 16) if is_read else 0
        rows = pair.output.replace("→", ":").encode(errors="replace").split(b"\n")
        texts = {line.lstrip(_LINE_NUMBERS) or line.strip() for line in rows}
        lines = {zlib.crc32(text, salt) for text in texts if not is_read or not text[:1].isdigit()}
        new = len(lines - self._lines - self._older_lines)
        if len(self._lines) > REMEMBERED_LINES:
            self._older_lines, self._lines = self._lines, set()
        self._lines |= lines
        return new > NEW_LINES * len(lines) or not lines


def _gain(action: Action, before: _LastTime | None, worked: bool, changed: bool, news: bool) -> Gain:
    if action.executes and before and worked and before.failed:
        return Gain.BREAKTHROUGH
    if action.executes and before and news:
        return Gain.VERDICT
    if changed:
        return Gain.CHANGE
    acknowledges = action.operation in ("noop", "wait") or bool(action.writes and (worked or action.executes))
    return Gain.INFORMATION if news and not acknowledges else Gain.NOTHING


def _shows(pair: Pair, path: str) -> bool:
    return only_looks(pair.action) and (path in pair.action.targets or f"{path.rpartition('/')[2]}:" in pair.output)


def summary_of(tool: str, action: Action) -> str:
    if action.in_shell and action.subject:
        return excerpt(action.subject, 70)
    subject = short_path(action.subject) if "/" in action.subject and action.targets else action.subject
    return excerpt(f"{tool} {subject}", 70)


def short_path(path: str) -> str:
    return excerpt("/".join(path.split("/")[-2:]), 70)
