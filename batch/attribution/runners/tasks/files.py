"""Reads a task's files, and says which one is at fault."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from stallwatch.monitor.errors import UserError, first_cause
from stallwatch.monitor.text import excerpt, json_text

Model = TypeVar("Model", bound=BaseModel)

_PARSERS: dict[str, Callable[[str], Any]] = {
    ".toml": tomllib.loads,
    ".yaml": lambda text: yaml.load(text, yaml.BaseLoader),  # or a commit of digits alone would be a number
    ".jsonl": lambda text: [json.loads(line) for line in text.split("\n") if line.strip()],
}


def text_of(file: Path) -> str:
    try:
        return json_text(file.read_bytes())
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}.") from None


def parsed(file: Path) -> Any:
    try:
        return _PARSERS.get(file.suffix.lower(), json.loads)(text_of(file))
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise UserError(f"{file} cannot be read: {excerpt(str(error), 200).rstrip('.')}.") from None


def validated(model: type[Model], content: Any, file: Path) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise UserError(f"{file}: {first_cause(error)}.") from None
