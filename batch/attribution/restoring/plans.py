"""What it takes to restore one call: edits to apply, a command to run again, or nothing. Nothing is run here."""

import posixpath
import re
import shlex
from dataclasses import dataclass
from itertools import pairwise

from stallwatch.batch.attribution.restoring.calls import Call, in_sandbox
from stallwatch.batch.attribution.restoring.edits import FileEdit, tool_edits
from stallwatch.batch.attribution.restoring.patches import BEGIN, patch_edits
from stallwatch.batch.recap.checks import is_check
from stallwatch.batch.recap.commands import Command, commands_of
from stallwatch.monitor.operations import Action, script_of
from stallwatch.monitor.operations.shell import parse
from stallwatch.monitor.steps.results import parse_result

_NOT_RUN = ("blocked", "declined", "cancelled")
# Editing tools whose logs have no status refuse in these words.
_REFUSAL = re.compile(
    r"No replacement was performed|Your (?:proposed )?(?:edit|changes) (?:has introduced|was not|have NOT)|ERROR:"
    r"|(?:Invalid|Parameter) `|File already exists|The path \S{1,300} (?:does not exist|is not an absolute)"
    r"|No file open|(?:Warning|Error): File '.{1,300}' already exists|usage: "
)
_LISTED_BY_CODEX = re.compile(r"^[AMD] (.+)$", re.MULTILINE)
_READING_HELPERS = ("explore", "plan", "claude-code-guide", "codebase_investigator")
_READING_TOOL = re.compile(
    r"(?:^|[_.-])(?:get|list|read|view|show|query|fetch|describe|resolve|lookup|status|browser|screenshot|diagnostics)"
    r"|skill|message|think|memory|todo|task|team|cron|schedule|goal|agent|send_input|report|notif|structuredoutput"
    r"|^(?:session_store_)?sql$"  # Copilot CLI's notes
)
# Ways of writing that `interpret` passes over.
_HIDDEN_WRITE = re.compile(r">(?!&|\s{0,9}/dev/null)|\bsort\b.{0,200}\s-o|--output|\byq\b.{0,200}\s-i")
_SAVES_AS = {"curl": re.compile(r"-[a-zA-Z]{0,9}o|--output"), "wget": re.compile(r"-[a-z]{0,9}O|--output-document")}
_SAVES_BY_ITS_NAME = re.compile(r"-[a-zA-Z]{0,9}O[a-zA-Z]{0,9}|--remote-name")
_SETS_UP_THE_SHELL = re.compile(r"(?:^|[\s;&(])(?:cd|pushd|popd|export|source)(?:[\s;]|$)")
_UPDATES_TESTS = re.compile(r"-u|--?(?:\w{1,12}-)?(?:update|bless|accept|regen).{0,20}")
_BSD_SED = re.compile(r"""(?<=\bsed -i) (?:''|"")(?= )""")
_ELSEWHERE = ("gh", "glab", "kill", "pkill", "killall", "kubectl", "systemctl", "service", "ssh", "open")
_TERMINALS = ("execute_bash", "run", "terminal", "bash_command")
_CARRY_THEIR_FOLDER = ("claude-code", "qoder")


@dataclass(frozen=True)
class Edits:
    """Changes that the log spells out."""

    edits: list[FileEdit]


@dataclass(frozen=True)
class Rerun:
    """A command that may write."""

    script: str
    cwd: str
    action: Action
    writes_only_named: bool
    """All its programs are known, or are tests and the like, which leave the project's own files alone."""

    @property
    def files(self) -> list[str]:
        return [in_sandbox(write.path) for write in self.action.writes]


@dataclass(frozen=True)
class Lost:
    """A call that may have written, and cannot be done again."""

    why: str
    files: list[str]
    may_write_others: bool = False


Plan = Edits | Rerun | Lost | None


def has_terminal(call: Call) -> bool:
    """Whether its shell stays open, and so keeps its folder and its variables."""
    return call.tool in _TERMINALS or call.agent.facts.get("harness") == "swe-agent"


def keeps_its_folder(call: Call) -> bool:
    """Whether the next command starts where this one ends."""
    return has_terminal(call) or (call.agent.facts.get("harness") in _CARRY_THEIR_FOLDER and not call.is_by_helper)


def plan_of(call: Call, cwd: str) -> Plan:
    """`cwd` is where the agent's shell is."""
    result = call.logged.result
    if result and result.status in _NOT_RUN:
        return None
    action = call.action(cwd)
    plan = _of_a_command(call, action, cwd) if action.in_shell else _of_a_tool(call, action, cwd)
    if isinstance(plan, Edits | Rerun) and not call.agent.originals.is_whole(call.logged.call.args):
        why = "it held a secret or was very long, so it was not stored whole, and its log was not found"
        listed = _LISTED_BY_CODEX.findall(call.logged.output or "") if isinstance(plan, Edits) else []
        files = [in_sandbox(write.path) for write in action.writes] + [_resolved(cwd, path) for path in listed]
        return Lost(why, files, may_write_others=isinstance(plan, Rerun) and not plan.writes_only_named)
    return plan


def _of_a_tool(call: Call, action: Action, cwd: str) -> Plan:
    if action.operation == "spawn":
        only_reads = str(call.args.get("subagent_type", call.tool)).lower() in _READING_HELPERS
        is_lost = call.hides_helper and not only_reads and not _has_failed(call, action)
        return Lost("the log of the sub-agent that it started was not found", [], True) if is_lost else None
    if script := _python_of(call):
        return Rerun(script, cwd, action, writes_only_named=not action.executes)
    if _has_failed(call, action):
        return None
    if action.operation == "edit":
        return _of_an_edit(call, action, cwd)
    if action.operation == "run" and action.executes and not action.mutates:
        return Lost("it typed into a running program", [], True)
    if action.operation == "other" and not _READING_TOOL.search(call.tool):
        return Lost(f"the tool {call.logged.call.tool} cannot be run again", [], True)
    return None


def _of_an_edit(call: Call, action: Action, cwd: str) -> Plan:
    files = [in_sandbox(path) for path in action.targets]
    if call.logged.result is None:
        return Lost("the log does not show whether it was made", files)
    if "patch" in call.tool and (patch := _patch_among(list(call.args.values()))):
        return Edits(patch_edits(patch, lambda path: _resolved(cwd, path), _hunk_starts(call)))
    edits = tool_edits(action.writes, call.tool, call.args, call.agent.facts.get("harness") or "")
    if not edits:
        return Lost(f"the log does not show the text that {call.logged.call.tool} wrote", files, not files)
    return Edits([FileEdit(in_sandbox(edit.path), edit.change, edit.replaces_all) for edit in edits])


def _of_a_command(call: Call, action: Action, cwd: str) -> Plan:
    script = script_of(call.args)
    if folder := _text(call, "workdir", "working_directory", "workingDirectory", "cwd", "dir_path", "directory"):
        cwd = _resolved(cwd, folder)
    files = [in_sandbox(write.path) for write in action.writes]
    if re.fullmatch(r"C-[cdz]\s*", script):
        return None
    if call.args.get("is_input") in (True, "true", "True"):
        return Lost("it typed into a running program", [], True)
    if any(words[0] in ("apply_patch", "applypatch") for words in action.commands):
        return _of_a_patch_command(call, action, script, cwd)
    is_tame = not (action.executes or action.mutates) or all(map(_spares_the_project, commands_of(action)))
    saved = [_resolved(cwd, name) for words in action.commands for name in _downloads(words)]
    if "fetch" in action.parts and not action.executes and (files or saved):
        is_elsewhere = bool(saved) and "cd " in script
        return Lost(
            "it saved something from the network, which the sandbox lacks", files + saved, is_elsewhere or not is_tame
        )
    may_write = action.writes or action.executes or action.mutates or _HIDDEN_WRITE.search(script)
    if may_write or (keeps_its_folder(call) and _SETS_UP_THE_SHELL.search(script)):
        return Rerun(_BSD_SED.sub("", script), cwd, action, is_tame)
    return None


def _of_a_patch_command(call: Call, action: Action, script: str, cwd: str) -> Plan:
    """`apply_patch` is part of Codex, and no program in the sandbox."""
    *before, last = parse(script)[0]
    patch = _patch_among([last.text, *last.words])
    if not patch or not all(len(command.words) == 2 and command.words[0] == "cd" for command in before):
        files = [in_sandbox(write.path) for write in action.writes]
        return Lost("it ran apply_patch among other commands", files, not files)
    for command in before:
        cwd = _resolved(cwd, command.words[1])
    return None if _has_failed(call, action) else Edits(patch_edits(patch, lambda path: _resolved(cwd, path)))


def _spares_the_project(command: Command) -> bool:
    if not (command.executes or command.mutates) or command.operation == "install":
        return True
    if command.program in _ELSEWHERE:
        return not command.name.endswith(("checkout", "clone"))
    if command.name in ("git push", "git fetch") or command.program in ("mkdir", "mktemp"):
        return True
    return is_check(command) and not command.mutates and not any(map(_UPDATES_TESTS.fullmatch, command.arguments))


def _downloads(words: tuple[str, ...]) -> list[str]:
    """The files in which curl or wget saves what it fetches.

    >>> _downloads(("curl", "-sLo", "a.js", "http://b/c.js")), _downloads(("wget", "http://b/c.js?v=2"))
    (['a.js'], ['c.js'])
    """
    if words[0] not in _SAVES_AS:
        return []
    named = [name for option, name in pairwise(words) if _SAVES_AS[words[0]].fullmatch(option)]
    if not named and (words[0] == "wget" or any(map(_SAVES_BY_ITS_NAME.fullmatch, words))):
        named = [word.partition("?")[0].rpartition("/")[2] for word in words if "://" in word]
    return [name for name in named if name not in ("-", "/dev/null")]


def _has_failed(call: Call, action: Action) -> bool:
    result = call.logged.result
    if result is None:
        return False
    if result.status or result.exit_code is not None:
        return result.status == "error" or (result.status is None and bool(result.exit_code))
    return bool(parse_result(result, action).failure or _REFUSAL.match((result.output or "").lstrip()))


def _python_of(call: Call) -> str | None:
    """The command that does what a tool for running Python does."""
    if call.tool in ("run_ipython", "execute_ipython_cell"):
        return shlex.join(["python3", "-c", _text(call, "code")])
    return shlex.join(["python3", _text(call, "path")]) if call.tool == "run_python_file" else None


def _patch_among(values: list[object]) -> str | None:
    texts = (text for value in values for text in (value if isinstance(value, list) else [value]))
    return next((text for text in texts if isinstance(text, str) and text.lstrip().startswith(BEGIN)), None)


def _hunk_starts(call: Call) -> list[int]:
    starts = call.args.get("hunk_starts")
    return starts if isinstance(starts, list) and all(isinstance(start, int) for start in starts) else []


def _text(call: Call, *names: str) -> str:
    return next((call.args[name] for name in names if isinstance(call.args.get(name), str)), "")


def _resolved(cwd: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(cwd, in_sandbox(path)))
