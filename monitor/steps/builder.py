"""Builds the steps of one session. The folder's __init__.py explains how."""

import re

from stallwatch.monitor.events import in_utc
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Exchange, Item
from stallwatch.monitor.operations import Action
from stallwatch.monitor.steps import words
from stallwatch.monitor.steps.atoms import atoms_of
from stallwatch.monitor.steps.exemptions import Exemptions
from stallwatch.monitor.steps.novelty import LastRun, Memory
from stallwatch.monitor.steps.results import ParsedResult, only_looks, parse_result
from stallwatch.monitor.steps.step import Progress, Step
from stallwatch.monitor.steps.summaries import summary_of
from stallwatch.monitor.steps.workspace import Effect, WorkspaceState
from stallwatch.monitor.text import digest

KEPT_SUBJECT = 300  # characters
_NEW_STATES = frozenset(["new", "splice", "resume"])
_DEBUGGING = re.compile(r"DEBUG|\bdbg!|console\.(?:log|debug)|stderr\.write|\bvar_dump|System\.(?:out|err)\.print")


class StepBuilder:
    """The steps stage of one session."""

    def __init__(self) -> None:
        self._memory = Memory()
        self._exemptions = Exemptions()
        self._files = WorkspaceState()
        self._machine_changes = 0
        self._project_at_last_run = 0
        self._edited_by_command: tuple[str, ...] = ()
        self._last_failure: str | None = None
        self._message_words: set[int] = set()

    def enrich(self, item: Exchange | Item) -> Step | Item:
        """Makes a step of an exchange. Any other item is returned as it is."""
        match item:
            case Exchange():
                return self.build(item)
            case items.Prompt():
                self._start_afresh(item.text)
            case items.Interrupted():
                self._start_afresh("")
            case items.Text(role="agent" | "reasoning"):
                self._message_words = words.joined(self._message_words, words.rare(item.text))
        return item

    def build(self, exchange: Exchange) -> Step:
        action = exchange.action
        call_digest = digest(action.identity)
        result = parse_result(exchange.result, action)
        last_run = self._memory.last_runs.get(call_digest)
        familiarity = self._memory.note_result(call_digest, result)

        effects = self._apply_writes(action, result, is_rerun=last_run is not None)
        changes_machine = action.mutates and result.worked and not familiarity.is_repeat
        # We cannot see what a new script or tool does, so it gets the benefit of the doubt.
        is_new_program = action.executes and action.operation in ("run", "other") and last_run is None
        if changes_machine or (is_new_program and result.worked):
            self._machine_changes += 1
        workspace = self._files.state + self._machine_changes
        self._memory.last_runs.swap(call_digest, LastRun(result.failure is not None, workspace))
        is_unchanged_rerun = last_run is not None and last_run.workspace == workspace

        if only_looks(action) and result.worked:
            progress = self._progress_of_look(exchange, result, is_unchanged_rerun)
        else:
            has_changed = changes_machine or not _NEW_STATES.isdisjoint(effects.values())
            is_news = bool(result.digest) and not familiarity.result_seen_before
            progress = _progress_of_work(action, result, last_run, has_changed, is_news)

        step = Step(
            number=exchange.number,
            batch=exchange.batch,
            time=in_utc(exchange.call.time) if exchange.call.time else None,
            spent_before=exchange.spent_before,
            exchange=exchange,
            tool=exchange.call.tool,
            operation=action.operation,
            atoms=atoms_of(exchange.number, action, result.failure is not None, familiarity.is_repeat),
            targets=action.targets,
            summary=summary_of(exchange.call.tool, action),
            subject=action.subject[:KEPT_SUBJECT],
            search_pattern=(action.pattern or "")[:KEPT_SUBJECT],
            call_digest=call_digest,
            pause=action.pause,
            polls=action.polls,
            executes=action.executes,
            mutates=action.mutates and not (result.failure and action.operation == "install"),
            adds_debugging=_adds_debugging(action),
            result=result,
            was_turned_away=exchange.was_turned_away,
            effects=effects,
            workspace=workspace,
            progress=progress,
            is_repeat=familiarity.is_repeat,
            is_unchanged_rerun=is_unchanged_rerun,
            result_seen_before=familiarity.result_seen_before,
            output_seen_before=familiarity.output_seen_before,
            failure_differs=result.failure != self._last_failure,
            follows_edit=self._files.project_state != self._project_at_last_run,
            verifies_edit_of=next((path for path in self._edited_by_command if _shows(exchange, path)), None),
            runs_on_baseline=action.executes and self._files.is_just_restored,
            message_words=self._message_words,
        )
        self._exemptions.mark(step)
        self._remember(step)
        return step

    def _start_afresh(self, prompt: str) -> None:
        self._memory = Memory()
        self._exemptions = Exemptions(prompt)

    def _apply_writes(self, action: Action, result: ParsedResult, is_rerun: bool) -> dict[str, Effect]:
        # In a shell, the part that fails is mostly the check after the edit.
        only_check_failed = bool(result.failure) and action.in_shell and action.executes and result.status != "blocked"
        writes = action.writes if result.worked or only_check_failed else ()
        is_check = action.operation == "test" or (action.executes and is_rerun)
        return self._files.apply(writes, checked=is_check)

    def _progress_of_look(self, exchange: Exchange, result: ParsedResult, is_unchanged_rerun: bool) -> Progress:
        shows_new_lines = self._memory.note_lines(exchange.action, exchange.output)
        if result.empty or not shows_new_lines:
            return Progress.NOTHING
        return Progress.NEW_RESULT if is_unchanged_rerun else Progress.INFORMATION

    def _remember(self, step: Step) -> None:
        """Notes what the next step is compared with."""
        self._message_words = set()
        self._last_failure = step.result.failure or self._last_failure
        if step.executes:
            self._project_at_last_run = self._files.project_state
        self._edited_by_command = ()
        if step.action.in_shell:
            self._edited_by_command = tuple(path for path, effect in step.effects.items() if effect != "restore")


def _progress_of_work(
    action: Action, result: ParsedResult, last_run: LastRun | None, has_changed: bool, is_news: bool
) -> Progress:
    if action.executes and last_run:
        if result.worked and last_run.failed:
            return Progress.BREAKTHROUGH
        if is_news:
            return Progress.NEW_RESULT
    if has_changed:
        return Progress.CHANGE
    confirms_write = bool(action.writes) and (result.worked or action.executes)
    only_acknowledges = confirms_write or action.operation in ("noop", "wait")
    return Progress.INFORMATION if is_news and not only_acknowledges else Progress.NOTHING


def _adds_debugging(action: Action) -> bool:
    edits = (write for write in action.writes if write.kind != "create")
    return any(_DEBUGGING.search(edit.new) and not _DEBUGGING.search(edit.old) for edit in edits)


def _shows(exchange: Exchange, path: str) -> bool:
    """Whether the call reads the file, or is a search with a match in it."""
    if not only_looks(exchange.action):
        return False
    name = path.rpartition("/")[2]
    return path in exchange.action.targets or f"{name}:" in exchange.output
