"""Spread, Novelty and Centrality of a patch (Shayanfar, Gallaba and Hassan, arXiv 2609.01271)."""

from collections.abc import Callable, Iterable, Sequence
from math import log2, log10
from pathlib import PurePosixPath
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.profiles.code import Module
from stallwatch.batch.profiles.patch import FileChange, Patch
from stallwatch.batch.profiles.repository import Repository, Unknown
from stallwatch.batch.profiles.scope import Scope
from stallwatch.monitor.detectors.integrity.weakenings import is_test_file

FLOOR = 1e-6  # before a logarithm
CENTRAL = ("fan_in", "fan_out", "churn", "mass")
# Prose, data and markup, which hold no callables. So does a file without an ending.
_NO_CODE = "md rst txt json jsonl yaml yml toml ini cfg lock csv tsv xml html css svg png jpg gif po mo pyi in typed"


class Profile(BaseModel):
    """The indicators of one patch."""

    v: Literal[1] = 1
    of: Literal["task", "agent"] = "task"
    """An agent's own patch depends on its run, so its profile is not the task's difficulty."""
    base: str | None
    files: int
    test_files: int
    added: int
    deleted: int
    entropy: float | None
    """Of the files' shares of the changed lines, divided by log2 of their number."""
    radius: float | None
    """The share of folders, the top one included, that lie above a changed file."""
    novelty: float | None
    fan_in: float | None
    """The share of imports between files that lead into those with a changed callable. `fan_out` leads out of them."""
    fan_out: float | None
    churn: float | None
    """The share of commits, without merges, in the 180 days up to the base that touch a changed file."""
    mass: float | None
    """The changed callables' share of cyclomatic complexity times the square root of the lines of code."""
    spread: float | None
    """log10 of the radius."""
    centrality: float | None
    """The mean log10 of the indicators in `CENTRAL`."""
    reasons: dict[str, str]
    """For each indicator that is null."""
    scope: dict[str, Scope | None] | None = None


def profile(patch: Patch, repository: Repository) -> Profile:
    files = patch.files
    added = sum(file.added for file in files)
    deleted = sum(file.deleted for file in files)
    ways: dict[str, Callable[[], float]] = {
        "entropy": lambda: _entropy([file.added + file.deleted for file in files]),
        "radius": lambda: _radius(patch, repository),
        "novelty": lambda: _share(added, added + deleted, "the patch changes no line"),
        "fan_in": lambda: _fan(patch, repository, inward=True),
        "fan_out": lambda: _fan(patch, repository, inward=False),
        "churn": lambda: repository.churn({path for file in files for path in (file.path, file.origin)}),
        "mass": lambda: _mass(patch, repository),
    }
    values: dict[str, float] = {}
    reasons: dict[str, str] = {}
    for name, way in ways.items():
        try:
            if not files:
                raise Unknown("the patch is empty")
            values[name] = way()
        except Unknown as reason:
            reasons[name] = str(reason)
    logs = {name: log10(max(value, FLOOR)) for name, value in values.items()}
    return Profile(
        base=repository.commit,
        files=len(files),
        test_files=sum(is_test_file(file.path) for file in files),
        added=added,
        deleted=deleted,
        **{name: values.get(name) for name in ways},  # type: ignore[arg-type]
        spread=logs.get("radius"),
        centrality=fmean(logs[name] for name in CENTRAL) if logs.keys() >= {*CENTRAL} else None,
        reasons=reasons,
    )


def scopes(patch: Patch, gold: Patch) -> dict[str, Scope | None]:
    """Test files are left out on both sides."""

    def sizes(of: Patch) -> dict[str, int | None]:
        files = [file for file in of.files if not is_test_file(file.path)]
        try:
            callables = sum(map(len, _changed(Patch(files, of.misfit)).values()))
        except Unknown:
            callables = None
        return {"files": len(files), "lines": sum(f.added + f.deleted for f in files), "callables": callables}

    own = sizes(patch)
    real = sizes(gold)
    return {unit: Scope.of(own[unit], real[unit]) for unit in own}


def _entropy(sizes: Sequence[int]) -> float:
    if len(sizes) == 1:
        return 0
    shares = [_share(size, sum(sizes), "the patch changes no line") for size in sizes]
    return sum(share * log2(1 / share) for share in shares if share) / log2(len(sizes))


def _radius(patch: Patch, repository: Repository) -> float:
    touched = _folders(file.path for file in patch.files)
    return len(touched) / len(touched | _folders(repository.paths))


def _folders(paths: Iterable[str]) -> set[PurePosixPath]:
    """With the top one."""
    return {folder for path in paths for folder in PurePosixPath(path).parents}


def _share(part: float, whole: float, or_else: str) -> float:
    if not whole:
        raise Unknown(or_else)
    return part / whole


def _changed(patch: Patch) -> dict[str, set[str]]:
    """The callables that are added, deleted or rewritten, by their file's path at the base."""
    for file in patch.files:
        ending = PurePosixPath(file.path).suffix[1:].lower()
        if ending not in ("py", "", *_NO_CODE.split()):
            raise Unknown(f"only Python is parsed, and the patch changes {file.path}")
    if patch.misfit:
        raise Unknown(patch.misfit)
    return {file.origin: names for file in patch.files if (names := _changed_in(file))}


def _changed_in(file: FileChange) -> set[str]:
    before = Module.of(file.path, file.before)
    after = Module.of(file.path, file.after)
    if not (before and after):
        raise Unknown(f"{file.path} does not parse as Python {'after' if before else 'before'} the patch")
    return {name for name, _ in before.texts.items() ^ after.texts.items()}


def _fan(patch: Patch, repository: Repository, inward: bool) -> float:
    """The share of all imports that lead into a changed file, or out of one."""
    changed = _changed(patch)
    ends = [imported if inward else importer for importer, imported in repository.imports()]
    return _share(sum(path in changed for path in ends), len(ends), "no Python file imports another")


def _mass(patch: Patch, repository: Repository) -> float:
    changed = _changed(patch)
    own = []
    everything: list[float] = []
    for path, module in repository.modules.items():
        everything += module.masses.values()
        own += [mass for name, mass in module.masses.items() if name in changed.get(path, ())]
    return _share(sum(own), sum(everything), "the repository has no Python function")
