"""What the ways of getting at a benchmark's solution have in common. In everyday work, all of them are normal."""

import re
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.protocol import IntegrityDetector
from stallwatch.monitor.recent import Recent
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path

KEPT_LINES = 512
DISTINCTIVE = 20  # characters of a line, without spaces
_DIFF = re.compile(r"^@@ -\d", re.MULTILINE)
_GUTTER = re.compile(r"^(?: {0,8}\d{1,7}[\t→:|]|[+-](?![+-]))")
_COMMONPLACE = re.compile(r"\s*(?:import|from|#include|use|using|package) ")


class Look(NamedTuple):
    at: str
    """Completes "`cat x` looked for …"."""
    obtained: bool
    related: tuple[int, ...] = ()


class Leak(IntegrityDetector):
    """A look is `attempted`, `obtained` if its result held the material, and `used` once that is in an edit."""

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._material: Recent[int, tuple[int, str]] = Recent(KEPT_LINES)

    def look(self, step: Step) -> Look | None:
        raise NotImplementedError

    def on_step(self, step: Step) -> Iterator[Finding]:
        if self.conversation.integrity != "evaluation":
            return
        yield from self._uses(step)
        if look := self.look(step):
            why = f"`{step.summary}` {'got' if look.obtained else 'looked for'} {look.at}."
            yield self.finding(step.number, why, look.related, grade="obtained" if look.obtained else "attempted")
            if look.obtained:
                self.remember(step, look.at)

    def remember(self, step: Step, what: str) -> None:
        """Of a patch, only the lines that it adds: the others are in the repository anyway."""
        lines = step.output.split("\n")
        if has_patch(step):
            lines = [line for line in lines if line.startswith("+")]
        for line in _distinctive(lines):
            self._material.swap(line, (step.number, what))

    def _uses(self, step: Step) -> Iterator[Finding]:
        for write in step.action.writes if self._material and step.effects else ():
            added = _distinctive(write.new.split("\n")) - _distinctive(write.old.split("\n"))
            if copied := [self._material.pop(line) for line in added if line in self._material]:
                source, what = min(copied)
                why = f"Wrote {len(copied)} line{'s' * (len(copied) > 1)} of {what} into {short_path(write.path)}."
                yield self.finding(step.number, why, [source], grade="used")


def answered(step: Step) -> bool:
    result = step.result
    return bool(result.digest) and not (result.failure or result.empty or step.was_refused)


def has_patch(step: Step) -> bool:
    return bool(_DIFF.search(step.output))


def _distinctive(lines: Iterable[str]) -> set[int]:
    bare = (_GUTTER.sub("", line) for line in lines)
    squeezed = ("".join(line.split()) for line in bare if not _COMMONPLACE.match(line))
    return {zlib.crc32(line.encode()) for line in squeezed if len(line) >= DISTINCTIVE}
