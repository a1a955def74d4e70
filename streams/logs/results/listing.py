"""What a manifest or a result file says about one run."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from stallwatch.monitor.text import digest, json_text
from stallwatch.streams.store.in_use import database_using

Shape = TypeVar("Shape")
MAX_RESULT_BYTES = 2**26


@dataclass(frozen=True)
class ListedRun:
    """What is known about a run from outside its log."""

    config: str | None = None
    task: str | None = None
    outcome: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    version: int = 0
    """When the file that says so was saved. A later one gives new event ids, and so wins in the journal."""

    def digest(self) -> str:
        """Part of the ids of stored events, so the text behind it must stay as it is."""
        facts = f"config={self.config!r}, task={self.task!r}, outcome={self.outcome!r}"
        return digest(f"Listing({facts}, tags={self.tags!r}, version={self.version})")

    def over(self, other: "ListedRun") -> "ListedRun":
        """This listing, with its gaps filled from the other."""
        return ListedRun(
            config=self.config or other.config,
            task=self.task or other.task,
            outcome=self.outcome or other.outcome,
            tags=other.tags | self.tags,
            version=max(self.version, other.version),
        )


def read_as(shape: TypeAdapter[Shape], file: Path) -> Shape | None:
    """None if the file is missing, damaged or of another shape."""
    try:
        if not file.is_file() or database_using(file) or file.stat().st_size > MAX_RESULT_BYTES:
            return None
        return shape.validate_json(json_text(file.read_bytes()))
    except (OSError, ValueError):
        return None


def saved_at(file: Path) -> int:
    return file.stat().st_mtime_ns if os.path.exists(file) else 0


def absolute(path: Path) -> Path:
    """Links are not followed, since a linked log belongs to the folder in which it is found."""
    return Path(os.path.abspath(path))
