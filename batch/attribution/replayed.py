"""What a report shows of a replay study: the part of `attribute --json` that says what was found."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.text import json_text


class Replayed(BaseModel):
    """The verdict of one session's attribution."""

    session: str
    replays: int
    verdict: str
    warnings: list[str] = []


def read_replays(files: Iterable[Path]) -> dict[str, Replayed]:
    """By session. A file has a result a line."""
    found = {}
    for file in files:
        for number, line in enumerate(json_text(file.read_bytes()).split("\n"), 1):
            try:
                if line.strip():
                    result = Replayed.model_validate_json(line)
                    found[result.session] = result
            except ValidationError as error:
                cause = first_cause(error) if error.errors()[0]["loc"] else "it is no JSON object"
                raise UserError(f"{file}, line {number}: not a result of `attribute --json`: {cause}.") from None
    return found
