"""A SWE-bench instance, from any of the files that describe it:

tasks/ID/task.yaml, eval.sh, tests.json               a task repository
logs/run_evaluation/RUN/MODEL/ID/eval.sh, report.json  what the evaluation left
a data set saved as JSON or JSON Lines                a row for each instance
"""

import glob
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, Field

from stallwatch.batch.attribution.runners.box import Box
from stallwatch.batch.attribution.runners.mini_log import mini_log
from stallwatch.batch.attribution.runners.task import Task
from stallwatch.batch.attribution.runners.tasks.files import parsed, text_of, validated
from stallwatch.batch.attribution.runners.tasks.swe_bench_grades import is_resolved, with_status
from stallwatch.batch.runs.trajectory import Trajectory

_TOP = PurePath("/testbed")
_INSTANCE = re.compile(r"[\w.-]{1,100}__[\w.-]{1,100}-\d{1,7}")
_PLACES = ("", "tasks/", "logs/", "*/", "*/*/", "run_evaluation/*/*/", "logs/run_evaluation/*/*/")
_PLACES_NEAR_A_LOG = tuple(place for place in _PLACES if not place.startswith("*"))
_LEVELS_ABOVE_A_LOG = 4
_BASE = re.compile(r"(?m)^git checkout ([\da-f]{40})\b")
_SECONDS = 1800  # that SWE-bench gives a check

# Data sets hold each list as a text of JSON.
_Names = Annotated[tuple[str, ...], BeforeValidator(lambda names: json.loads(names) if type(names) is str else names)]


class _Instance(BaseModel):
    base_commit: str | None = None
    image: str | None = None
    eval_script: str | None = None
    to_fix: _Names = Field((), alias="FAIL_TO_PASS")
    to_keep: _Names = Field((), alias="PASS_TO_PASS")


@dataclass(frozen=True)
class SweBenchGrader:
    """Runs an instance's eval.sh, which puts its own tests in place. The outcome is 1 if the instance is resolved."""

    command: ClassVar[str] = "the task's eval.sh"
    script: str
    to_fix: tuple[str, ...]
    to_keep: tuple[str, ...]

    async def grade(self, box: Box) -> tuple[float, int | None, bytes]:
        status, output = await box.run(with_status(self.script), seconds=_SECONDS)
        resolved = status is not None and is_resolved(output.decode(errors="replace"), self.to_fix, self.to_keep)
        return float(resolved), status, output


def swe_bench_task(trajectory: Trajectory, given: Path | None) -> Task | None:
    name = trajectory.facts.get("task") or (given.name if given else "")
    source = Path(trajectory.facts.get("source") or "")
    image = _image_in_log(source) if trajectory.facts.get("harness") == "mini-swe-agent" else None
    if given and given.is_file():
        instance = _in_data_set(given, name)
    else:
        instance = next(map(_in_folder, _folders(name, given, source)), None)
    if instance is None:
        return Task(image=image) if image and not given else None
    script = instance.eval_script
    base = _BASE.search(script or "")
    return Task(
        image=instance.image or image or _published_image(name),
        commit=instance.base_commit or (base[1] if base else None),
        top=_TOP,
        grader=SweBenchGrader(script, instance.to_fix, instance.to_keep) if script else None,
    )


def _folders(name: str, given: Path | None, source: Path) -> Iterator[Path]:
    if given and os.path.isfile(given / "eval.sh"):
        yield given
    if not _INSTANCE.fullmatch(name):
        return
    near = source.parents[:_LEVELS_ABOVE_A_LOG] if source.name else ()
    for folder in [given] if given else near:
        for place in _PLACES if given else _PLACES_NEAR_A_LOG:
            scripts = glob.glob(f"{place}{name}/eval.sh", root_dir=folder)
            yield from ((folder / script).parent for script in sorted(scripts))


def _in_folder(folder: Path) -> _Instance:
    fields: dict[str, Any] = {}
    for file in filter(Path.is_file, (folder / "report.json", folder / "task.yaml", folder / "tests.json")):
        content = _tests_in_report(parsed(file)) if file.name == "report.json" else parsed(file)
        fields |= validated(_Instance, content, file).model_dump(by_alias=True, exclude_defaults=True)
    script = text_of(folder / "eval.sh")
    if script.partition("\n")[0].endswith("\r"):  # otherwise only the patch within has them, and needs them
        script = script.replace("\r\n", "\n")
    return _Instance.model_validate(fields | {"eval_script": script})


def _tests_in_report(report: Any) -> dict[str, list[str]]:
    tests = {}
    for result in report.values() if isinstance(report, dict) else ():
        for kind in ("FAIL_TO_PASS", "PASS_TO_PASS"):
            match result:
                case {"tests_status": dict(kinds)} if isinstance(kinds.get(kind), dict):
                    tests[kind] = [name for names in kinds[kind].values() if isinstance(names, list) for name in names]
    return tests


def _in_data_set(file: Path, name: str) -> _Instance | None:
    content = parsed(file)
    rows = content if isinstance(content, list) else [content]
    row = next((row for row in rows if isinstance(row, dict) and row.get("instance_id") == name), None)
    return validated(_Instance, row, file) if row else None


def _image_in_log(source: Path) -> str | None:
    match mini_log(source):
        case {"info": {"config": {"environment": {"image": str(image)}}}}:
            return image
    return None


def _published_image(name: str) -> str | None:
    """
    >>> _published_image("shop__Shop-12")
    'docker.io/swebench/sweb.eval.x86_64.shop_1776_shop-12:latest'
    """
    if not _INSTANCE.fullmatch(name):
        return None
    return f"docker.io/swebench/sweb.eval.x86_64.{name.lower().replace('__', '_1776_')}:latest"
