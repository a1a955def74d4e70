"""Gives each run the task and outcome that a manifest or a result file lists, and finds the runs that left no log.

A run without a log becomes a session without steps, which has the tag `no_log`. So it travels like any other, through
`scan`, `convert` and `send`, and counts in every pass rate.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from stallwatch.monitor import events, run_tags
from stallwatch.monitor.merge.info import SessionInfo
from stallwatch.monitor.text import counted, digest
from stallwatch.streams.logs.manifest import Manifest, ManifestRow
from stallwatch.streams.logs.results.harbor import Trials
from stallwatch.streams.logs.results.listing import ListedRun, absolute
from stallwatch.streams.logs.results.swe_bench import Evaluations

Draft = dict[str, Any]


@dataclass(frozen=True)
class FoundRun:
    """A run that was found, with or without a log."""

    path: Path
    task: str | None
    config: str | None
    time: datetime | None
    is_root: bool = True


class SessionFacts:
    """What a log says of one session's task and config, gathered as it is read."""

    last: events.Event

    def __init__(self) -> None:
        self.time: datetime | None = None
        self._info = SessionInfo("")
        self._models: Counter[str] = Counter()

    def on_event(self, event: events.Event) -> None:
        self.last = event
        self.time = self.time or event.time
        if isinstance(event, events.Facts):
            self._info.on_event(event)
        elif isinstance(event, events.Usage) and event.model:
            self._models[event.model] += 1

    @property
    def listing(self) -> ListedRun:
        most_used = max(self._models, key=self._models.__getitem__, default=None)
        fields = self._info.record_fields(most_used or self._info.named_model)
        return ListedRun(config=fields["config"], task=fields["task"])


class Roster:
    """All the runs that a manifest and the result files list at the paths that a user gave. The manifest wins."""

    def __init__(
        self,
        manifest: Manifest,
        paths: Sequence[Path],
        files: Iterable[Path],
        is_log: Callable[[Path], bool],
        say: Callable[[str], None],
    ) -> None:
        found = list(map(absolute, files))
        self._manifest = manifest
        self._places = {place for path in paths for place in (absolute(path), Path(os.path.realpath(path)))}
        if len(paths) > 1:
            self._allow_for_wildcards(Path(os.path.commonpath(map(absolute, paths))))
        self._trials = Trials(found, say)
        self._evaluations = Evaluations(found, cache(is_log), say)
        self._absent: list[Path] = []
        self._trial_rows = {trial.folder: row for row in manifest.rows if (trial := self._trials.around(row.path))}

    def is_result(self, file: Path) -> bool:
        return absolute(file) in self._evaluations.files or self._trials.is_result(absolute(file))

    def describe(self, log: Path, session: SessionFacts) -> tuple[list[Draft], FoundRun]:
        """The events that add what is listed to a session of that log."""
        last = session.last
        listing = self._listing(absolute(log), session.listing.task)
        envelope = last.model_dump(include={"v", "session", "parent", "root", "run"}) | {"seen": last.seen or last.time}
        known = listing.over(session.listing)
        found = FoundRun(absolute(log), known.task, known.config, session.time, is_root=last.parent is None)
        return _drafts(listing, envelope), found

    def without_log(self, logged: Sequence[FoundRun], say: Callable[[str], None]) -> list[Draft]:
        """A session for each listed run of which no log was read."""
        neighbours = _Neighbours(logged, self._trials)
        found = list(logged)
        drafts = []
        # Each kind is looked for when those before it are in `found`, so that no run counts twice.
        for kind in (self._rows_without_log, self._trials_without_log, partial(self._instances_without_log, say=say)):
            for path, listing in list(kind(found)):
                config, time = neighbours.guess(path)
                run = FoundRun(path, listing.task, listing.config or config, time)
                found.append(run)
                drafts += _stand_in(run, listing)
        self._absent = [run.path for run in found[len(logged) :]]
        if self._absent:
            counts = "Such runs count in pass rates, and are left out of all that needs a log."
            runs = counted(len(self._absent), "run")
            say(f"{runs} left no log that could be read, such as {self._absent[0]}. {counts}")
        self._warn_of_mistyped_paths(say)
        return drafts

    def has_run_without_log(self, folder: Path) -> bool:
        """Among those that `without_log` found."""
        return any(path.resolve().is_relative_to(folder.resolve()) for path in self._absent)

    def _listing(self, log: Path, task: str | None) -> ListedRun:
        row = self._manifest.row_of(log)
        if trial := self._trials.around(log):
            row = row or self._trial_rows.get(trial.folder)
            result = trial.listing_of(log)
        else:
            listed_task = row.listing.task if row else None
            result = self._evaluations.listing(log, listed_task or task) or ListedRun()
        if row is None:
            return result
        if row.listing.outcome:  # the reward would contradict it
            result = replace(result, tags={name: tag for name, tag in result.tags.items() if name != run_tags.REWARD})
        return row.listing.over(result)

    def _rows_without_log(self, found: Sequence[FoundRun]) -> Iterator[tuple[Path, ListedRun]]:
        rows = list(filter(self._was_asked_for, self._manifest.rows))
        if not rows:
            return
        logs = {run.path.resolve() for run in found}
        around_logs = {folder for log in logs for folder in (log, *log.parents)}
        trials = self._trial_folders(found)
        for row in rows:
            trial = self._trials.around(row.path)
            # A log may be a folder, of which the row names one file.
            was_read = row.real_path in around_logs or not logs.isdisjoint(row.real_path.parents)
            if not was_read and not (trial and trial.folder in trials):
                yield row.path, _marked(self._listing(row.path, None), "manifest")

    def _trials_without_log(self, found: Sequence[FoundRun]) -> Iterator[tuple[Path, ListedRun]]:
        folders = self._trial_folders(found)
        for trial in self._trials:
            if trial.folder not in folders:
                yield trial.folder, _marked(self._listing(trial.folder, None), "harbor")

    def _instances_without_log(
        self, found: Sequence[FoundRun], say: Callable[[str], None]
    ) -> Iterator[tuple[Path, ListedRun]]:
        runs = [(run.path, run.task) for run in found if run.task]
        # The innermost first, since a report further out may list the same instances.
        for folder, evaluation in sorted(self._evaluations.by_folder.items(), reverse=True):
            report = evaluation.files[0]
            if self._trials.around(report) or not self._covers(folder, evaluation.files):
                continue
            tasks = {task for path, task in runs if path.is_relative_to(folder)}
            if evaluation.is_one_sided(tasks):
                say(f"{report} does not name the instances that failed, so only those with a log are counted.")
                continue
            for task in sorted((evaluation.passed | evaluation.failed) - tasks):
                runs.append((folder, task))
                place = folder / task.replace("/", "__")
                yield place, _marked(evaluation.listing([task]) or ListedRun(), "swe-bench")

    def _covers(self, folder: Path, reports: Sequence[Path]) -> bool:
        """Whether the user asked for a whole evaluation, and not for some of its logs."""
        return any(map(self._is_below_paths, (folder / "trajs", *reports)))

    def _allow_for_wildcards(self, folder: Path) -> None:
        """`runs/*.json` cannot name a missing log. Naming all of a folder's rows that exist is naming the folder."""
        existing = [row for row in self._manifest.rows if row.path.is_relative_to(folder) and os.path.exists(row.path)]
        if existing and all(map(self._was_asked_for, existing)):
            self._places.add(folder)

    def _was_asked_for(self, row: ManifestRow) -> bool:
        return self._is_below_paths(row.path) or self._is_below_paths(row.real_path)

    def _is_below_paths(self, path: Path) -> bool:
        return not self._places.isdisjoint((path, *path.parents))

    def _trial_folders(self, found: Iterable[FoundRun]) -> set[Path]:
        return {trial.folder for run in found if (trial := self._trials.around(run.path))}

    def _warn_of_mistyped_paths(self, say: Callable[[str], None]) -> None:
        paths = [row.path for row in self._manifest.rows if not os.path.exists(row.path)]
        if paths:
            say(f"{self._manifest.file}: {len(paths)} of its paths name no file, such as {paths[0]}.")


class _Neighbours:
    """The runs in each folder. A run without a log is taken to have the config and the time of those nearest to it."""

    def __init__(self, logged: Sequence[FoundRun], trials: Trials) -> None:
        self._logged = logged
        self._trials = trials

    @cached_property
    def _below(self) -> dict[tuple[Path, str | None], list[FoundRun]]:
        """By folder and by Harbor's name for the agent, since one job may run several."""
        below: dict[tuple[Path, str | None], list[FoundRun]] = defaultdict(list)
        for run in self._logged:
            if not run.is_root:
                continue
            trial = self._trials.around(run.path)
            for folder in run.path.parents:
                below[folder, None].append(run)
                if trial and trial.agent:
                    below[folder, trial.agent].append(run)
        return below

    def guess(self, path: Path) -> tuple[str | None, datetime | None]:
        trial = self._trials.around(path)
        agent = trial.agent if trial else None
        runs = next((self._below[folder, agent] for folder in path.parents if (folder, agent) in self._below), [])
        configs = Counter(run.config for run in runs)
        config = max(configs, key=configs.__getitem__, default=agent)
        time = next((run.time for run in runs if run.time), None)
        if trial and trial.started:
            time = trial.started
        return config, time


def _marked(listing: ListedRun, listed_by: str) -> ListedRun:
    return replace(listing, tags=listing.tags | {run_tags.NO_LOG: listed_by})


def _stand_in(run: FoundRun, listing: ListedRun) -> list[Draft]:
    envelope = {"v": 1, "session": f"no-log-{digest(str(run.path))}", "time": run.time and run.time.isoformat()}
    return [
        {**envelope, "id": "source", "type": "session", "source": str(run.path)},
        *_drafts(replace(listing, config=run.config), envelope),
        {**envelope, "id": "end", "type": "end", "reason": "no log"},
    ]


def _drafts(listing: ListedRun, envelope: Draft) -> list[Draft]:
    if listing == ListedRun():
        return []
    id = f"manifest:{listing.version}:{listing.digest()}"
    facts = {"config": listing.config, "task": listing.task, "tags": listing.tags or None}
    drafts = [{**envelope, "id": id, "type": "session", **facts}]
    if listing.outcome:
        drafts.append({**envelope, "id": f"{id}.outcome", "type": "outcome", "outcome": listing.outcome})
    return drafts
