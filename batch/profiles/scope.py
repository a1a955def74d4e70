"""The size of an agent's patch against that of the real fix."""

from collections.abc import Sequence
from math import log10

from pydantic import BaseModel

from stallwatch.batch.runs.footprint import Footprint
from stallwatch.batch.runs.paths import Files
from stallwatch.monitor.detectors.integrity.weakenings import is_test_file

BANDS = ("far less", "less", "parity", "more", "far more")
LEGEND = "Far less is up to 0.5 times the gold patch, less is under 0.8, parity up to 1.25, and far more from 2."


class Scope(BaseModel):
    """The size of an agent's patch beside that of the real fix, in one unit."""

    agent: int
    gold: int
    log_ratio: float
    band: str

    @classmethod
    def of(cls, agent: int | None, gold: int | None) -> "Scope | None":
        """None if either size is unknown, or the real fix has none.

        >>> [Scope.of(size, 20).band for size in (0, 10, 11, 16, 25, 26, 40)]
        ['far less', 'far less', 'less', 'parity', 'parity', 'more', 'far more']
        """
        if agent is None or not gold:
            return None
        ratio = agent / gold
        return cls(agent=agent, gold=gold, log_ratio=log10(max(ratio, 1e-6)), band=_band(ratio))


def _band(ratio: float) -> str:
    if ratio <= 0.5:
        return "far less"
    if ratio < 0.8:
        return "less"
    if ratio <= 1.25:
        return "parity"
    return "more" if ratio < 2 else "far more"


def patched(files: Footprint, gold: Sequence[str]) -> list[str]:
    """Without tests. A new file counts only if the real fix has it too, since most are scripts to try things with."""
    real = Files(gold)
    return distinct([*files.changed, *(path for path in files.made if path in real)])


def distinct(paths: Sequence[str]) -> list[str]:
    """Without tests, and once each, from whichever folder it was named."""
    seen = Files()
    found = []
    for path in sorted(paths, key=lambda path: (-len(path), path)):
        if not is_test_file(path) and path not in seen:
            seen.update([path])
            found.append(path)
    return found
