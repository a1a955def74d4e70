"""Goes through a session's calls in the sandbox, and notes each state that comes of them."""

from collections.abc import Iterable

from stallwatch.batch.attribution.restoring.bench import Bench
from stallwatch.batch.attribution.restoring.calls import Call
from stallwatch.batch.attribution.restoring.commands import Ran, Shells
from stallwatch.batch.attribution.restoring.edits import DoesNotApply, FileEdit
from stallwatch.batch.attribution.restoring.plans import Edits, Lost, Rerun, plan_of
from stallwatch.batch.attribution.restoring.readings import watching
from stallwatch.batch.attribution.restoring.sightings import sighting_of
from stallwatch.batch.attribution.restoring.states import Divergence, States
from stallwatch.batch.attribution.restoring.trees import below, differences, files_of
from stallwatch.batch.attribution.restoring.turns import Turns
from stallwatch.batch.attribution.runners.limits import OverLimit
from stallwatch.batch.recap.checks import is_check
from stallwatch.batch.recap.commands import commands_of
from stallwatch.monitor.operations.action import WHOLE_TREE

_WILDCARDS = frozenset("*?${[`")


class Restorer:
    """One pass over the calls."""

    def __init__(self, bench: Bench, turns: Turns, states: States, seconds: float | None) -> None:
        self._bench = bench
        self._turns = turns
        self._states = states
        self._shells = Shells(bench.box, seconds)

    async def restore(self, place: int, call: Call) -> None:
        """`place` is that of the call among all."""
        cwd = self._shells.folder_of(call)
        plan = plan_of(call, cwd)
        if plan is None:
            self._compare_with_sighting(call, cwd)
            return
        self._states.begin(place + 1, call)
        match plan:
            case Edits():
                for edit in plan.edits:
                    await self._edit(call, edit)
                self._capture()
            case Rerun():
                await self._rerun(call, plan)
            case Lost():
                self._lose(call, plan)

    async def _edit(self, call: Call, edit: FileEdit) -> None:
        state = self._states.last
        name = self._bench.name_of(edit.path)
        moved = self._names([edit.moves_to] if edit.moves_to else [])
        try:
            if self._bench.is_in_container(edit.path):
                script = await self._bench.script_for(edit)
                await self._bench.box.run(script)
                state.outside += ((script, self._states.all[-2]),)
            self._bench.apply(edit)
        except DoesNotApply as error:
            why = f"{name or edit.path} {error}"
            if name and error.contradicts:
                self._states.distrust(name, why, call)
            self._states.diverge(Divergence(call, why), [*self._names([edit.path]), *moved])
            self._bench.drop_scratch(edit.path)
            return
        if name in state.unknown:
            state.unknown |= dict.fromkeys(moved, state.unknown[name])
            if edit.replaces_all or edit.moves_to:
                del state.unknown[name]

    async def _rerun(self, call: Call, plan: Rerun) -> None:
        state = self._states.last
        try:
            async with watching(self._bench.box, self._bench.files, state.unknown) as read:
                ran = await self._shells.run(call, plan)
        except OverLimit as error:
            self._bench.files.show(state.tree)
            self._bench.scratch.show(state.scratch)
            self._lose(call, Lost(f"in the sandbox, {error}", plan.files, not plan.writes_only_named))
            return
        changed = self._capture()
        if self._changes_container(plan):
            state.outside += ((ran.script, self._states.all[-2]),)
        if ran.fault:
            self._note_fault(call, plan, ran, changed)
            return
        rewritten = self._names(write.path for write in plan.action.writes if write.kind in ("create", "delete"))
        used = [state.unknown[path] for path in read if path not in rewritten]
        for path in rewritten:
            state.unknown.pop(path, None)
        # What is made from an unknown file is unknown. A command that only spells out its text reads none.
        if used and (plan.action.executes or any(write.kind == "change" for write in plan.action.writes)):
            state.unknown = dict.fromkeys(changed, used[0]) | state.unknown

    def _note_fault(self, call: Call, plan: Rerun, ran: Ran, changed: list[str]) -> None:
        state = self._states.last
        divergence = Divergence(call, ran.why)
        named = self._names(plan.files)
        commands = commands_of(plan.action)
        if ran.fault == "unfinished" or not plan.writes_only_named:
            is_doubt = ran.fault == "failed"
            files = [*named, *self._turns.without_ignored(changed)]
            if files or is_doubt:
                self._states.diverge(divergence, files, is_doubt)
        elif ran.fault == "succeeded":
            if named and not (commands and is_check(commands[-1])):
                self._states.diverge(divergence, changed)
        else:
            # A check that fails differently writes no file. But what was to follow it may not have been done.
            undone = [path for path in named if path not in changed] if plan.action.executes else named
            installs = "install" in plan.action.parts
            if undone or installs or self._is_vague(plan.files):
                self._states.diverge(divergence, undone, self._is_vague(plan.files))
            state.lacks_packages = state.lacks_packages or installs
            if any(map(is_check, commands)) and not ran.lacks_program:
                state.fails_only_here = plan.script

    def _lose(self, call: Call, plan: Lost) -> None:
        names = self._names(plan.files)
        is_doubt = plan.may_write_others or self._is_vague(plan.files)
        for path in plan.files:
            self._bench.drop_scratch(path)
        if names or is_doubt:
            self._states.diverge(Divergence(call, plan.why), names, is_doubt)

    def _compare_with_sighting(self, call: Call, cwd: str) -> None:
        sighting = sighting_of(call, cwd)
        name = self._bench.name_of(sighting.path) if sighting else None
        if not (sighting and name) or name in self._states.last.unknown:
            return
        try:
            difference = sighting.difference(self._bench.text_of(sighting.path))
        except DoesNotApply:
            return
        if difference and self._turns.without_ignored([name]):
            self._states.begin(self._states.last.before, call)
            self._states.distrust(name, f"{name} {difference}, unlike at step {call.step}", call)

    def _capture(self) -> list[str]:
        """Gives the files that the call has changed."""
        state = self._states.last
        tree = self._bench.files.capture()
        changed = differences(state.tree, tree)
        if tree != state.tree:  # else the states share one
            state.tree = tree
        state.scratch = self._bench.scratch.capture()
        return changed

    def _names(self, paths: Iterable[str]) -> list[str]:
        """The files in the workspace that these paths stand for."""
        names = []
        for name in filter(None, map(self._bench.name_of, paths)):
            if name != WHOLE_TREE and _WILDCARDS.isdisjoint(name):
                names += below(files_of(self._states.last.tree), name) or [name]
        return names

    def _is_vague(self, paths: Iterable[str]) -> bool:
        names = (path if path == WHOLE_TREE else self._bench.name_of(path) for path in paths)
        return any(name == WHOLE_TREE or not _WILDCARDS.isdisjoint(name) for name in names if name)

    def _changes_container(self, plan: Rerun) -> bool:
        sets_up = plan.action.mutates and "vcs" not in plan.action.parts and self._bench.is_in_container("/")
        return sets_up or any(self._bench.is_in_container(path) for path in plan.files if path != WHOLE_TREE)
