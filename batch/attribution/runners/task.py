"""What a benchmark's own files say of one of its tasks."""

from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from stallwatch.batch.attribution.runners.box import Box


class Grader(Protocol):
    """A benchmark's check. It brings its own tests and its limit of time."""

    @property
    def command(self) -> str:
        """Its name in reports."""

    async def grade(self, box: "Box") -> tuple[float, int | None, bytes]:
        """The outcome, with the exit status and the output of its script."""


@dataclass(frozen=True)
class Task:
    """A task of SWE-bench or Harbor, as far as its files were found."""

    image: str | None = None
    context: Path | None = None
    """The folder from which the image is built, if it is not published."""
    commit: str | None = None
    top: PurePath | None = None
    """Where the image has the files to work on."""
    grader: Grader | None = None
    folders: tuple[PurePath, ...] = ()
    """Those that the grader needs in the sandbox."""
    variables: tuple[tuple[str, str], ...] = ()
