"""SWE-bench's reports, which give outcomes by instance id and do not say where the logs are.

| written by | file | holds |
|---|---|---|
| the harness, sb-cli | `MODEL.RUN.json`, `SUBSET__SPLIT__RUN.json` | `resolved_ids`, `unresolved_ids` and so on |
| the harness | `INSTANCE/report.json` | `{INSTANCE: {"resolved": true}}` |
| the experiments repository | `results/results.json` | `resolved`, `no_generation`, `no_logs` |
| the same | `per_instance_details.json` | as `report.json`, for all instances |

So a report is taken to describe the logs in the nearest folder around it that holds any.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from stallwatch.monitor.text import counted, json_text
from stallwatch.streams.logs.results.listing import ListedRun, read_as, saved_at
from stallwatch.streams.store.in_use import database_using

MARK_WITHIN = 4096  # bytes
_MARK = re.compile(
    r'"(?:resolved|no_generation|generated|patch_exists|(?:total|completed|resolved)_(?:instances|ids))"\s{0,9}:'
)
_SURE_MARK = re.compile(r'"(?:no_generation|patch_is_None|(?:submitted|resolved)_(?:instances|ids))"\s{0,9}:')
_INSTANCE = re.compile(r"[\w.-]{1,99}__[\w.-]{1,99}-\d{1,9}")
_SUFFIXES = re.compile(r"(?:\.[a-z]{1,12}){1,4}$")


class _RunReport(BaseModel):
    resolved_ids: list[str]
    unresolved_ids: list[str] = []
    error_ids: list[str] = []
    empty_patch_ids: list[str] = []
    failed_ids: list[str] = []
    incomplete_ids: list[str] = []
    pending_ids: list[str] = []
    submitted_ids: list[str] = []
    """The harness lists every prediction here, also those that it was not asked to evaluate."""
    pending_instances: int | None = None
    """Only sb-cli's reports have it."""


class _Submission(BaseModel):
    resolved: list[str]
    no_generation: list[str] = []
    no_logs: list[str] = []
    generated: list[str] | None = None
    """Only in early submissions. Without it, the instances that were evaluated and failed are named nowhere."""


class _Instance(BaseModel, strict=True):
    resolved: bool


_Report = _RunReport | _Submission | dict[str, _Instance]
_REPORT: TypeAdapter[_Report] = TypeAdapter(_Report)


@dataclass
class Evaluation:
    """What the reports of one run over the benchmark say."""

    files: list[Path] = field(default_factory=list)
    passed: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    unsubmitted: set[str] = field(default_factory=set)
    """Without a prediction. One that has a log was tried and has failed; the others may never have been meant."""
    omits_failures: bool = False
    version: int = 0

    def add(self, other: "Evaluation") -> None:
        self.files += other.files
        self.passed |= other.passed
        self.failed |= other.failed
        self.unsubmitted |= other.unsubmitted
        self.omits_failures = self.omits_failures or other.omits_failures
        self.version = max(self.version, other.version)

    def listing(self, names: Iterable[str]) -> ListedRun | None:
        """For the first of the names that is one of its instances."""
        for name in names:
            if name in self.passed:
                return ListedRun(task=name, outcome="pass", version=self.version)
            is_implied = self.omits_failures and _INSTANCE.fullmatch(name)
            if name in self.failed or name in self.unsubmitted or is_implied:
                return ListedRun(task=name, outcome="fail", version=self.version)
        return None

    def is_one_sided(self, logged: Collection[str]) -> bool:
        """Whether its instances without a log are mostly passes only because it does not name the failures."""
        return self.omits_failures and len(self.passed.intersection(logged)) < len(self.passed) / 2


class Evaluations:
    """The SWE-bench reports among some files, by the folder whose logs they describe."""

    def __init__(self, files: Collection[Path], is_log: Callable[[Path], bool], say: Callable[[str], None]) -> None:
        candidates = sorted({*files, *_beside(files)})
        reports = {file: report for file in candidates if (report := _read(file, say))}
        self.files = set(reports)
        self.by_folder: dict[Path, Evaluation] = {}
        if not reports:
            return
        folders = _described_folders(reports, [file for file in files if file not in reports], is_log)
        for file, report in reports.items():
            self.by_folder.setdefault(folders[file], Evaluation()).add(report)
        for folder, evaluation in list(self.by_folder.items()):
            if disputed := evaluation.passed & evaluation.failed:
                del self.by_folder[folder]
                disagree = f"its SWE-bench reports disagree on {counted(len(disputed), 'instance')}"
                say(f"{folder}: {disagree}, so none is used. Keep each report in one folder with its own logs.")

    def listing(self, log: Path, task: str | None) -> ListedRun | None:
        """A log that does not name its task may be named after it, or lie in a folder that is."""
        for folder in log.parents:
            if evaluation := self.by_folder.get(folder):
                places = reversed(log.relative_to(folder).parts)
                names = [task or "", *(_SUFFIXES.sub("", place) for place in places)]
                if listing := evaluation.listing(names):
                    return listing
        return None


def _beside(files: Iterable[Path]) -> Iterator[Path]:
    """The results of a submission, of which the user may have named only the folder `trajs`."""
    for folder in {folder for file in files for folder in file.parents if folder.name == "trajs"}:
        yield folder.parent / "results" / "results.json"
        yield folder.parent / "per_instance_details.json"


def _read(file: Path, say: Callable[[str], None]) -> Evaluation | None:
    start = _start(file)
    if not _MARK.search(start):  # which saves parsing every log a second time
        return None
    report = read_as(_REPORT, file)
    if report is None and _SURE_MARK.search(start):
        say(f"{file}: it begins like a report of SWE-bench's but cannot be read as one, so it gives no outcomes.")
    if not report:
        return None
    found = _evaluation(report, file)
    return found if _is_of_swe_bench(report, file, found.passed | found.failed) else None


def _evaluation(report: _Report, file: Path) -> Evaluation:
    found = Evaluation(files=[file], version=saved_at(file))
    if isinstance(report, _RunReport):
        found.passed = set(report.resolved_ids)
        found.failed = {*report.unresolved_ids, *report.error_ids, *report.empty_patch_ids, *report.failed_ids}
        if report.pending_instances == 0:
            found.failed.update(report.submitted_ids)
        found.failed -= set(report.pending_ids)
        found.unsubmitted = set(report.incomplete_ids) - set(report.pending_ids)
    elif isinstance(report, _Submission):
        found.passed = set(report.resolved)
        found.failed = {*report.no_generation, *report.no_logs, *(report.generated or ())}
        found.omits_failures = report.generated is None
    else:
        found.passed = {name for name, instance in report.items() if instance.resolved}
        found.failed = set(report)
    found.failed -= found.passed
    return found


def _is_of_swe_bench(report: _Report, file: Path, instances: set[str]) -> bool:
    """Other programs have files of these shapes too, such as a list of resolved tickets."""
    if isinstance(report, _RunReport | _Submission) and len(report.model_fields_set) > 1:
        return True
    if file.name == "report.json" and file.parent.name in instances:
        return True
    return any(map(_INSTANCE.fullmatch, instances))


def _start(file: Path) -> str:
    try:
        if file.suffix != ".json" or not file.is_file() or database_using(file):
            return ""
        with file.open("rb") as opened:
            return json_text(opened.read(MARK_WITHIN))
    except OSError:
        return ""


def _described_folders(
    reports: Iterable[Path], others: Iterable[Path], is_log: Callable[[Path], bool]
) -> dict[Path, Path]:
    """For each report, the folder whose logs it describes."""
    below = defaultdict(list)
    for file in others:
        for folder in file.parents:
            below[folder].append(file)

    def nearest_with_logs(home: Path) -> Path:
        return next((folder for folder in (home, *home.parents) if any(map(is_log, below[folder]))), home)

    homes = {report: _home(report) for report in reports}
    nearest = {home: nearest_with_logs(home) for home in set(homes.values())}
    described = set(nearest.values())
    for home, folder in nearest.items():
        # A run that left no log at all must not take over those of the run beside it.
        inner = {other for other in described if folder in other.parents}
        unclaimed = (file for file in below[folder] if inner.isdisjoint(file.parents))
        if folder != home and not any(map(is_log, unclaimed)):
            nearest[home] = home
    return {report: nearest[home] for report, home in homes.items()}


def _home(report: Path) -> Path:
    """The folder of the whole run, as far as the layouts of SWE-bench's own tools tell it."""
    match report.parts:
        case (*home, "logs", "run_evaluation", _, _, _, "report.json") | (*home, "logs", _, "report.json"):
            return Path(*home)
        case (*home, "results", "results.json") | (*home, "sb-cli-reports", _):
            return Path(*home)
        case (*home, instance, "report.json") if _INSTANCE.fullmatch(instance):
            return Path(*home)
        case _:
            return report.parent
