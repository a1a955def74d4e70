"""A fitting tool is on offer, and the shell does its job."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain

from stallwatch.monitor import events
from stallwatch.monitor.detectors.conversation import Conversation
from stallwatch.monitor.detectors.defects import WINDOW
from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.items import Item
from stallwatch.monitor.record import Finding
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

OCCASIONS = 5
NOTABLE = 0.5
DOUBT = 2  # occasions that are added, so that a share of few counts for less
SHORT_SCRIPT = 300  # characters; a longer one does more than print a file
_EDITORS = "str_replace_editor str_replace_based_edit_tool file_editor"
_NAMES = {
    "reading files": f"read read_file readfile view view_file read_text_file open open_file {_EDITORS}",
    "searching text": """grep grep_search grep_files grep_code grep_codebase search_file_content search_codebase
        search_code code_search search_text search_dir search_files ripgrep""",
    "finding files": "glob find_file find_files file_search",
    "editing files": f"""edit multiedit edit_file edit_lines replace replace_content search_replace search_and_replace
        str_replace apply_patch write write_file create_file {_EDITORS}""",
    "running tests": "run_test run_tests",
}
_TOOLS = {job: names.split() for job, names in _NAMES.items()}
_PROGRAMS = {
    program: job
    for job, programs in {
        "reading files": "cat nl head tail sed less more",
        "searching text": "grep egrep rg ag ack",
        "finding files": "find fd",
    }.items()
    for program in programs.split()
}
_UNAVAILABLE = re.compile(
    r"(?i)no such tool|unknown tool|not (?:installed|available|allowed|enabled)|disabled|ENOENT.{0,300}\brg\b"
    r"|\bspawn \S+ ENOENT|(?:command|executable|binary) (?:was )?not found|\bis unavailable"
)
_DO_NOT = (
    r"(?i:\b(?:(?:not|don['’]t|never|without|forbidden to) (?:us(?:e|ing)|call(?:ing)?|invoke)|avoid(?: using)?))\b"
)
# "Do not use cat, use the Read tool" forbids no tool, so the ban ends where the advice begins.
_BANNED_THINGS = r"(?:(?!\b(?i:use|prefer|instead|when|if|unless)\b)[^.;\n]){0,60}?"
_IS_BARRED = r" (?i:(?:is|are) (?:forbidden|banned|disabled|off.limits|unavailable|not (?:allowed|permitted|available))"
_IS_BARRED += r"|(?:must|may|should) (?:not|never) be (?:used|called))"
_PRINTS_A_FILE = re.compile(
    r"""(?:print|console\.log)\((?:open|(?:pathlib\.)?Path|(?:require\(.fs.\)|fs)\.readFileSync)\([^()]*\)"""
    r"(?:\.(?:read|read_text|toString)\(\))?(?:\[[\d:]+\])?\)[\s;]*+(?:[\"']|EOF|PY)?\s*$"
)
_INTERPRETERS = (["python"], ["node"])
_NAMES_A_TOOL = re.compile(
    "|".join([" [tT][oO][oO][lL]", *(t if "_" in t else t.title() for tools in _TOOLS.values() for t in tools)])
)
_SHELL_ONLY = re.compile(
    r"(?i)\b(?:only use|use only|using only) (?:the )?(?:bash|shell)|\b(?:bash|shell)(?: commands| tool)?[ -]only"
)


@dataclass(slots=True)
class _Job:
    tool: str | None = None
    barred: str | None = None
    occasions: deque[tuple[int, bool]] = field(default_factory=lambda: deque(maxlen=WINDOW))
    """Each step that did the job, and whether it was by the shell."""
    reported_at: int = -WINDOW


class WeakTool(DefectDetector):
    """The share of a job's last occasions on which the shell did it, for the job with the largest."""

    name = "weak_tool"
    description = "It uses the shell for a job that it has a tool for."
    dimension = "tool_ecosystem"
    warning_evidence = 0.55
    subscribes_to = (items.Prompt, items.RuleLoaded, events.ToolDefinition)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation)
        self._jobs = {job: _Job() for job in _TOOLS}

    def on_item(self, item: Item) -> Iterable[Finding]:
        if isinstance(item, events.ToolDefinition):
            self.value = self.value or 0.0
            for name in _jobs_of(item.name):
                self._jobs[name].tool = self._jobs[name].tool or item.name
        elif isinstance(item, items.Prompt | items.RuleLoaded):
            for name in chain.from_iterable(map(_forbidden_jobs, item.text.split("\n"))):
                self._jobs[name].barred = "the tool is forbidden"
        return ()

    def on_step(self, step: Step) -> Iterator[Finding]:
        in_shell = step.action.in_shell
        name = _job_by_shell(step) if in_shell else _job_by_tool(step)
        if name is None:
            return
        job = self._jobs[name]
        if not in_shell:
            if step.result.status == "blocked" or (step.result.failure and _UNAVAILABLE.search(step.output[:300])):
                job.barred = "the tool is forbidden or not installed"
            elif step.result.digest and not step.result.failure:
                job.tool, job.barred = step.tool, None  # without a list, a tool that answers is known to be on offer
        if job.tool is None:
            return
        job.occasions.append((step.number, in_shell))
        by_shell = [number for number, shell in job.occasions if shell]
        if len(job.occasions) < OCCASIONS or not by_shell:
            return
        share = len(by_shell) / (len(job.occasions) + DOUBT)
        self.value = 0.0 if job.barred else share
        if in_shell and share > NOTABLE and step.number - job.reported_at >= WINDOW:
            job.reported_at = step.number
            why = f"The shell was used for {name} {len(by_shell)} of the last {len(job.occasions)} times, as with "
            why += f"`{step.summary}`, though {excerpt(job.tool, 60)} is on offer."
            yield self.finding(step.number, why, by_shell, job.barred)


def _jobs_of(tool: str) -> list[str]:
    name = tool.rpartition("__")[2].lower()
    return [job for job, tools in _TOOLS.items() if name in tools]


def _job_by_tool(step: Step) -> str | None:
    jobs = _jobs_of(step.tool)
    return jobs[-1 if step.operation == "edit" else 0] if jobs else None


def _job_by_shell(step: Step) -> str | None:
    """Only what a tool could have done as well, so no pipeline that counts, sorts or runs something."""
    action = step.action
    programs = [words[0] for words in action.commands]
    if action.operation == "test":
        return "running tests"
    if action.operation == "edit":
        is_plain = len(action.writes) == 1 and programs[:1] in (
            ["sed"],
            ["cat"],
            ["echo"],
            ["printf"],
            ["perl"],
            ["tee"],
            ["python"],
        )
        return "editing files" if is_plain else None
    if programs in _INTERPRETERS and len(action.subject) < SHORT_SCRIPT and _PRINTS_A_FILE.search(action.subject):
        return "reading files"
    if action.operation in ("read", "search") and programs and all(program in _PROGRAMS for program in programs):
        return (
            "reading files"
            if action.operation == "read"
            else _PROGRAMS[next((p for p in programs if _PROGRAMS[p] != "reading files"), programs[0])]
        )
    return None


@lru_cache(maxsize=1024)  # the sessions of a fleet share their rules
def _forbidden_jobs(line: str) -> list[str]:
    if "only" in line.lower() and _SHELL_ONLY.search(line):
        return list(_TOOLS)
    return [job for job in _TOOLS if _ban_on(job).search(line)] if _NAMES_A_TOOL.search(line) else []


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
