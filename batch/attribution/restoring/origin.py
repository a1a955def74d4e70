"""The files with which a session began, and the snapshots of its later turns. Finding them runs nothing."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from stallwatch.batch.attribution.restoring.calls import Call, calls_of, in_sandbox
from stallwatch.batch.attribution.restoring.contradictions import Comparison, compare
from stallwatch.batch.attribution.restoring.dependencies import dependencies, environments
from stallwatch.batch.attribution.restoring.places import top_in_log
from stallwatch.batch.attribution.restoring.snapshots import Repository, Snapshot, snapshots_of
from stallwatch.batch.attribution.restoring.sources import CommitFiles, FolderFiles, Source, ask_git
from stallwatch.batch.attribution.runners.box import Mount
from stallwatch.batch.attribution.runners.setup import NotReplayable, Setup
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.text import counted, digest

SHORT = 12  # characters of a commit's id


@dataclass(frozen=True)
class Origin:
    """Where the restoration of a session starts."""

    trajectory: Trajectory
    calls: list[Call]
    top: PurePosixPath
    """Where the agent saw the project."""
    cwd: PurePosixPath
    start: Snapshot | Path | None
    """A snapshot or commit, a folder of plain files, or None for what the image has at `top`."""
    description: str
    later: list[Snapshot] = field(default_factory=list)
    mounts: list[Mount] = field(default_factory=list)
    """The project's installed packages, for the sandbox."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, trajectory: Trajectory, setup: Setup) -> "Origin":
        """Raises NotReplayable if there is no start, or if its files contradict the log."""
        if (parent := trajectory.facts.get("parent")) and not (setup.repo or setup.commit):
            raise NotReplayable(trajectory, f"it is a sub-agent, whose files are restored with those of {parent}")
        finder = _Finder(trajectory, setup)
        origin, project = finder.from_snapshots() or finder.from_files()
        if setup.image:
            return origin
        mounts = dependencies(project, origin.top, origin.cwd) if project else []
        mounts += environments(setup.test or "", origin.top)
        return replace(origin, mounts=list(dict.fromkeys(mounts)))

    @property
    def check_cwd(self) -> PurePosixPath:
        """Where the agent began, unless that was above the project."""
        return self.cwd if self.cwd.is_relative_to(self.top) else self.top

    @property
    def identity(self) -> str:
        return digest(repr((self.top, self.cwd, self.start, self.later, self.mounts)))

    def refuse_contradiction(self, source: Source) -> Comparison:
        comparison = compare(self.calls, self.top, str(self.cwd), source.read)
        if comparison.contradiction:
            because = f"{self.description} contradicts its log: {comparison.contradiction}"
            raise NotReplayable(self.trajectory, f"{because}; give the files that it began with by --repo and --commit")
        return comparison


class _Finder:
    """Each way of finding the origin also gives the project's folder on this machine, if there is one."""

    def __init__(self, trajectory: Trajectory, setup: Setup) -> None:
        self._trajectory = trajectory
        self._setup = setup
        self._calls = calls_of(trajectory)
        logged = PurePosixPath(posixpath.normpath(in_sandbox(trajectory.facts.get("cwd") or ".")))
        self._cwd = logged if logged.is_absolute() and logged.name else None
        self._snapshots = [] if setup.commit else snapshots_of(setup.snapshots, trajectory.session)

    def from_snapshots(self) -> tuple[Origin, Path | None] | None:
        taken = [snapshot for snapshot in self._snapshots if not snapshot.fault]
        while taken and taken[0].moment != "start":
            del taken[0]
        # An agent that sends its commands to a container has not worked in the folder of its own process.
        if not taken or (self._cwd and not self._cwd.is_relative_to(taken[0].top)):
            return None
        top = PurePosixPath(taken[0].top)
        first, *later = [self._located(snapshot) for snapshot in taken if snapshot.top == taken[0].top]
        if (own := first.repositories[0]).commit and not _commit(own.objects, own.commit):
            gone = f"{self._setup.repo or top} has no commit {own.commit[:SHORT]}, on which it began"
            raise NotReplayable(self._trajectory, f"{gone}; give a repository that has it with --repo")
        calls = [call for call in self._calls if call.ended is None or call.ended >= first.began]
        warnings = [f"A turn has no snapshot, since {one.fault}." for one in self._snapshots if one.fault][:1]
        if skipped := len(self._calls) - len(calls):
            warnings.append(f"The first snapshot was taken after {counted(skipped, 'call')}, which are left out.")
        if any(call.ended is None for call in calls):
            later = []  # nothing tells where they belong
        cwd = self._cwd or top
        origin = Origin(self._trajectory, calls, top, cwd, first, "its snapshot", later, warnings=warnings)
        return origin, self._setup.repo or Path(top)

    def from_files(self) -> tuple[Origin, Path | None]:
        setup = self._setup
        folder = setup.repo or (Path(self._cwd) if self._cwd and not setup.benchmark else None)
        repository = folder and _repository_of(folder)
        if folder and repository:
            return self._from_repository(folder, repository), repository
        if setup.repo:
            return self._from_folder(setup.repo), None
        if setup.image and (top := self._cwd or (setup.benchmark and setup.benchmark.top)):
            top = PurePosixPath(top)
            return Origin(self._trajectory, self._calls, top, top, None, f"the image {setup.image}"), None
        lacks = f"{folder} is no git repository here" if folder else "its log names no folder"
        fault = next((f", since {snapshot.fault}" for snapshot in self._snapshots if snapshot.fault), "")
        raise NotReplayable(self._trajectory, f"it has no snapshot{fault}, and {lacks}; give its files with --repo")

    def _from_folder(self, folder: Path) -> Origin:
        if not folder.is_dir():
            raise NotReplayable(self._trajectory, f"--repo {folder} is no folder")
        if self._setup.commit and not self._setup.benchmark:
            raise NotReplayable(self._trajectory, f"{folder} is no git repository, so it has no --commit")
        source = FolderFiles(folder)
        origin = self._placed(source, folder.resolve(), folder.resolve(), str(folder))
        origin.refuse_contradiction(source)
        return origin

    def _from_repository(self, folder: Path, repository: Path) -> Origin:
        refusals = []
        for start, is_recorded in self._starts(repository):
            assert start.commit
            source = CommitFiles(repository, start.work_tree or start.commit)
            description = f"commit {start.commit[:SHORT]} of {repository}"
            origin = self._placed(source, repository, Snapshot(repositories=(start,)), description, folder.resolve())
            try:
                agreements = origin.refuse_contradiction(source).agreements
            except NotReplayable as refusal:
                refusals.append(refusal)
                continue
            return replace(origin, warnings=self._assumption(start, is_recorded, agreements))
        raise refusals[0]

    def _starts(self, repository: Path) -> Iterator[tuple[Repository, bool]]:
        """The commits on which the session may have begun, each with whether anything says so."""
        facts = self._trajectory.facts
        objects = _objects_of(repository)
        branch = ask_git(repository, "symbolic-ref", "--short", "HEAD") or "main"
        if named := self._setup.commit or facts.get("base_commit"):
            commit = _commit(repository, named)
            if not commit:
                raise NotReplayable(self._trajectory, f"{repository} has no commit {named}; --commit names another")
            work_tree = None if self._setup.commit else _commit(repository, facts.get("snapshot"))
            yield Repository(objects=objects, commit=commit, branch=branch, work_tree=work_tree), True
            return
        began = next((call.logged.time for call in self._calls), None)
        then = ask_git(repository, "rev-list", "-1", "--first-parent", f"--min-age={int(began or 0)}", "HEAD")
        for commit in dict.fromkeys(filter(None, (then, _commit(repository, "HEAD")))):
            yield Repository(objects=objects, commit=commit, branch=branch), False

    def _assumption(self, start: Repository, is_recorded: bool, agreements: int) -> list[str]:
        dirty = self._trajectory.facts.get("dirty")
        if self._setup.commit or start.work_tree or (is_recorded and dirty is False):
            return []
        taken = f"commit {(start.commit or '')[:SHORT]}, which {agreements} of its reads and edits fit"
        if not is_recorded:
            return [f"Nothing tells the commit on which it began. It is restored from {taken}; --commit names another."]
        began = "began" if dirty else "may have begun"
        return [f"It {began} with uncommitted changes, of which there is no snapshot. It is restored from {taken}."]

    def _placed(
        self, source: Source, project: Path, start: Snapshot | Path, description: str, given: Path | None = None
    ) -> Origin:
        """`given` is the folder within the project that the user has named."""
        cwd = self._cwd
        if cwd and cwd.is_relative_to(project):
            top = PurePosixPath(project)
        else:
            inner = (given or project).relative_to(project).parts
            is_named_so = cwd is not None and bool(inner) and cwd.parts[-len(inner) :] == inner
            usual = cwd.parents[len(inner) - 1] if cwd and is_named_so else cwd
            top = top_in_log(self._calls, cwd, source) or usual or PurePosixPath(project)
        return Origin(self._trajectory, self._calls, top, cwd or top, start, description)

    def _located(self, snapshot: Snapshot) -> Snapshot:
        """With `--repo`, the commits are taken from there."""
        own, *inner = snapshot.repositories
        if not (self._setup.repo and own.commit):
            return snapshot
        moved = own.model_copy(update={"objects": _objects_of(self._setup.repo)})
        return snapshot.model_copy(update={"repositories": (moved, *inner)})


def _repository_of(folder: Path) -> Path | None:
    """None also for a folder that only happens to lie in a repository, which has none of its files."""
    top = ask_git(folder, "rev-parse", "--show-toplevel")
    if not (top and _commit(folder, "HEAD")):
        return None
    return Path(top) if Path(top) == folder.resolve() or ask_git(folder, "ls-tree", "HEAD") else None


def _objects_of(folder: Path) -> Path | None:
    common = ask_git(folder, "rev-parse", "--git-common-dir")
    return (folder / common).resolve() if common else None


def _commit(repository: Path | None, name: str | None) -> str | None:
    if not (repository and name):
        return None
    return ask_git(repository, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
