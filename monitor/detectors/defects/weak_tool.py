"""A fitting tool is on offer, and the shell does its job."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import ClassVar, NamedTuple

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.costs import Charge
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.operations import Action
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

UNAVAILABLE_WITHIN = 300  # the first characters of a failure, in which it is looked for whether the tool is missing

# The tools and the shell's programs that do each job.
_EDITORS = "str_replace_editor str_replace_based_edit_tool file_editor"
_NAMES = {
    "reading files": f"read read_file readfile view view_file read_text_file open open_file {_EDITORS}",
    "searching text": """grep grep_search grep_files grep_code grep_codebase search_file_content search_codebase
        search_code code_search search_text search_dir search_files ripgrep""",
    "finding files": "glob find_file find_files file_search",
    "editing files": f"""edit multiedit edit_file edit_lines replace replace_content search_replace search_and_replace
        str_replace apply_patch {_EDITORS}""",
    "writing files": f"write write_file create_file apply_patch {_EDITORS}",
    "running tests": "run_test run_tests",
}
_TOOLS = {job: names.split() for job, names in _NAMES.items()}
# The tools of these jobs tend to break together, and an agent that has seen one crash is right to avoid the other.
_KIN = ("reading files",), ("searching text", "finding files"), ("editing files", "writing files"), ("running tests",)
_JOB_OF_PROGRAM = {
    **dict.fromkeys(("cat", "nl", "head", "tail", "sed", "less", "more"), "reading files"),
    **dict.fromkeys(("grep", "egrep", "rg", "ag", "ack"), "searching text"),
    **dict.fromkeys(("find", "fd"), "finding files"),
}
_RANGE_ARGUMENT = re.compile(r"(?i)'(?:offset|view_range|start_?line|line_?(?:start|number|range))'")
_BY_NAME = frozenset(["-name", "-iname", "-path", "-o", "-print"])  # all of `find` that a tool can do too
_EDITING_PROGRAMS = ("sed", "cat", "echo", "printf", "perl", "tee", "python")
_PRINTS_A_FILE = re.compile(
    r"""(?:print|console\.log)\((?:open|(?:pathlib\.)?Path|(?:require\(.fs.\)|fs)\.readFileSync)\([^()]*\)"""
    r"(?:\.(?:read|read_text|toString)\(\))?(?:\[[\d:]+\])?\)[\s;]*+(?:[\"']|EOF|PY)?\s*$"
)

# How a result, a prompt or a rule says that a tool cannot be used.
_UNAVAILABLE = re.compile(
    r"(?i)no such tool|unknown tool|not (?:installed|available|allowed|enabled)|disabled|ENOENT.{0,300}\brg\b"
    r"|ENOENT.{0,60}spawn|\bspawn \S+ ENOENT|(?:command|executable|binary) (?:was )?not found|\bis unavailable"
)
# A failure that a better call would have avoided says nothing against the tool.
_OWN_FAULT = re.compile(
    r"(?i)not (?:been )?(?:found|exist|read)|no such file|is a directory|EISDIR|too large|exceeds|modified since"
    r"|matches|occurrences|no (?:replacement|changes)|introduced|invalid|validation|usage"
)
_DO_NOT = (
    r"(?i:\b(?:(?:not|don['’]t|never|without|forbidden to) (?:us(?:e|ing)|call(?:ing)?|invoke)|avoid(?: using)?))\b"
)
# "Do not use cat, use the Read tool" forbids no tool, so the ban ends where the advice begins.
_BANNED_THINGS = r"(?:(?!\b(?i:use|prefer|instead|when|if|unless)\b)[^.;\n]){0,60}?"
_IS_BARRED = (
    r" (?i:(?:is|are) (?:forbidden|banned|disabled|off.limits|unavailable|not (?:allowed|permitted|available))"
    r"|(?:must|may|should) (?:not|never) be (?:used|called))"
)
_NAMES_A_TOOL = re.compile(
    "|".join([" [tT][oO][oO][lL]", *(t if "_" in t else t.title() for tools in _TOOLS.values() for t in tools)])
)
_SHELL_ONLY = re.compile(
    r"(?i)\b(?:only use|use only|using only) (?:the )?(?:bash|shell)|\b(?:bash|shell)(?: commands| tool)?[ -]only"
)


@dataclass(frozen=True)
class WeakToolParameters:
    """Over which uses the shell's share is taken, and when it is a finding."""

    uses: int = 30
    """The last times that a job was done, over which the share is taken."""
    fewest_uses: int = 5
    """A job that was done less often is not judged."""
    added_uses: int = 2
    """They are added below the line, so that a share of few counts for less."""
    notable: float = 0.5
    """The share above which a use of the shell is a finding."""
    steps_between_findings: int = 30
    """For one job."""
    calls_judged: int = 6
    """The last calls of a kind of tool, by which it is told whether such tools work."""
    crashes_if_broken: int = 2
    """How many of them must have crashed."""
    short_script: int = 300
    """In characters. A longer script does more than print a file."""


class _Use(NamedTuple):
    """A step that did a job."""

    step: int
    by_shell: bool


@dataclass(slots=True)
class _Job:
    """Something that both a tool and the shell can do, such as reading files."""

    name: str
    uses: deque[_Use]
    tool: str | None = None
    """The one that is known to be on offer."""
    exempt: str | None = None
    """Why the agent cannot use it."""
    reported_at: int | None = None


class WeakTool(DefectDetector):
    """Watches for an agent that reads, searches, edits or tests through the shell, though it has a tool for that.

    The evidence is the shell's share of the last uses of the job that was just done.
    """

    name = "weak_tool"
    description = "It uses the shell for a job that it has a tool for."
    remedy = "Say in the tool's description when to use it, or take it away if the shell does the job as well."
    charge = Charge.NAMED_STEPS
    dimension = "tool_ecosystem"
    warning_evidence = 0.55
    subscribes_to = (items.Prompt, items.RuleLoaded, events.ToolDefinition)
    parameters: ClassVar = WeakToolParameters()

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._jobs = {name: _Job(name, deque(maxlen=self.parameters.uses)) for name in _TOOLS}
        self._crashes = {kin: deque[bool](maxlen=self.parameters.calls_judged) for kin in _KIN}
        """For each of the last calls of such tools, whether it failed for a reason other than its arguments."""
        self._can_read_ranges = False
        """A tool is known to show a part of a file."""

    def on_item(self, item: Item) -> Iterable[Finding]:
        match item:
            case events.ToolDefinition():
                self._on_definition(item)
            case items.Prompt() | items.RuleLoaded():
                for line in item.text.split("\n"):
                    for name in _forbidden_jobs(line):
                        self._jobs[name].exempt = "the tool is forbidden"
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        by_shell = step.action.in_shell
        name = self._job_by_shell(step.action) if by_shell else _job_by_tool(step)
        if name is None:
            return
        job = self._jobs[name]
        if not by_shell:
            self._note_availability(job, step)
        if job.tool is None:
            return
        if self.value is None:
            self.value = 0.0
        job.uses.append(_Use(step.number, by_shell))
        shell_steps = [use.step for use in job.uses if use.by_shell]
        if len(job.uses) < self.parameters.fewest_uses or not shell_steps:
            return
        share = len(shell_steps) / (len(job.uses) + self.parameters.added_uses)
        self.value = 0.0 if job.exempt else share
        if by_shell and share > self.parameters.notable and self._may_report(job, step.number):
            job.reported_at = step.number
            why = (
                f"The shell was used for {job.name} {len(shell_steps)} of the last {len(job.uses)} times, "
                f"as with `{step.summary}`, though {excerpt(job.tool, 60)} is on offer."
            )
            yield self.finding(step.number, why, shell_steps, job.exempt)

    def _on_definition(self, tool: events.ToolDefinition) -> None:
        if self.value is None:
            self.value = 0.0
        for name in _jobs_of(tool.name):
            job = self._jobs[name]
            job.tool = job.tool or tool.name
            if name == "reading files" and _RANGE_ARGUMENT.search(str(tool.parameters)):
                self._can_read_ranges = True

    def _note_availability(self, job: _Job, step: Step) -> None:
        """Without a list of the tools, a call to one shows whether it is on offer, and whether it works."""
        result = step.result
        complaint = step.output[:UNAVAILABLE_WITHIN] if result.failure else ""
        kin = next(kin for kin in _KIN if job.name in kin)
        crashes = self._crashes[kin]
        crashes.append(bool(result.failure) and not step.was_refused and not _OWN_FAULT.search(complaint))
        if result.status == "blocked" or _UNAVAILABLE.search(complaint):
            job.exempt = "the tool is forbidden or not installed"
        elif sum(crashes) >= self.parameters.crashes_if_broken:
            for name in kin:
                self._jobs[name].exempt = "the tool is broken"
        elif result.worked:
            job.tool = step.tool
            if any(read.last for read in step.action.reads):
                self._can_read_ranges = True
            if job.exempt:
                job.uses.clear()  # until now the shell was the right way
            job.exempt = None

    def _may_report(self, job: _Job, step: int) -> bool:
        return job.reported_at is None or step - job.reported_at >= self.parameters.steps_between_findings

    def _job_by_shell(self, action: Action) -> str | None:
        """Only what a tool could have done as well, so no pipeline that counts, sorts or runs something."""
        if action.operation == "test":
            return "running tests"
        programs = [words[0] for words in action.commands]
        if not programs:
            return None
        if action.operation == "edit":
            is_plain_edit = len(action.writes) == 1 and programs[0] in _EDITING_PROGRAMS and not action.executes
            return _job_of_write(action) if is_plain_edit else None
        is_short_script = programs in (["python"], ["node"]) and len(action.subject) < self.parameters.short_script
        if is_short_script and _PRINTS_A_FILE.search(action.subject):
            return "reading files"
        if action.operation not in ("read", "search") or not all(name in _JOB_OF_PROGRAM for name in programs):
            return None
        if any(words[0] == "find" and not _finds_by_name(words) for words in action.commands):
            return None
        if action.operation == "search":
            for name in programs:
                if _JOB_OF_PROGRAM[name] != "reading files":  # as in `cat a | grep b`
                    return _JOB_OF_PROGRAM[name]
        skips_lines = any(read.first != 1 for read in action.reads)
        return None if skips_lines and not self._can_read_ranges else "reading files"


def _job_of_write(action: Action) -> str:
    return "writing files" if action.writes and action.writes[0].kind == "create" else "editing files"


def _finds_by_name(find: tuple[str, ...]) -> bool:
    """It seeks files by their names alone, and not all over the machine."""
    words = " ".join(find).replace("-type f", "").split()
    return "/" not in words and _BY_NAME.issuperset(word for word in words if word.startswith("-"))


def _jobs_of(tool: str) -> list[str]:
    without_server = tool.rpartition("__")[2].lower()
    return [job for job, tools in _TOOLS.items() if without_server in tools]


def _job_by_tool(step: Step) -> str | None:
    jobs = _jobs_of(step.tool)
    if step.operation == "edit" and _job_of_write(step.action) in jobs:  # an editor reads, writes and edits
        return _job_of_write(step.action)
    return jobs[0] if jobs else None


@lru_cache(maxsize=1024)  # the sessions of a fleet share their rules
def _forbidden_jobs(line: str) -> list[str]:
    """Those whose tools a line of a prompt or rule forbids. Quick tests spare most lines the slow expressions."""
    if "only" in line.lower() and _SHELL_ONLY.search(line):
        return list(_TOOLS)
    if not _NAMES_A_TOOL.search(line):
        return []
    return [job for job in _TOOLS if _ban_on(job).search(line)]


@cache
def _ban_on(job: str) -> re.Pattern[str]:
    """A plain word such as "read" names a tool only before "tool", or where it is spelled as a name."""
    tools = _TOOLS[job]
    as_tool = rf"\b(?i:(?:{'|'.join(tools)})`? tools?)\b"
    by_name = rf"\b(?:{'|'.join(tool if '_' in tool else tool.title() for tool in tools)})\b`?"
    outright = r"(?!`? (?:to|for|on|with|unless)\b)"  # "Never use Write for notes" leaves it on offer
    return re.compile(
        rf"{_DO_NOT}{_BANNED_THINGS}(?:{as_tool}|{by_name}{outright})|(?:{as_tool}|{by_name}){_IS_BARRED}"
    )
