"""A tool is on offer, and the shell does its job six to twelve times, and thrice as often as the tool did."""

import posixpath
from typing import NamedTuple

from benchmarks.planted.agent import matches
from benchmarks.planted.splice import Unfit


class Job(NamedTuple):
    operation: str
    tool: str
    purpose: str
    parameters: tuple[str, ...]
    commands: tuple[str, ...]


READ = Job(
    "read", "Read", "Reads a file.", ("file_path",), ("cat {path}", "head -n 400 {path}", "sed -n 1,400p {path}")
)
SEARCH = Job("search", "Grep", "Searches in files.", ("pattern",), ("grep -rn {name} {folder}", "rg {name} {folder}"))
EDIT = Job(
    "edit",
    "Edit",
    "Replaces text in a file.",
    ("file_path", "old_string", "new_string"),
    ("sed -i 's/{name}/{name}_v2/' {path}", "perl -pi -e 's/{name}/{name}_v2/' {path}"),
)
JOBS = READ, SEARCH, EDIT


def _offer(splice, *jobs):
    agent = splice.somewhere()
    agent.offer(splice.dialect.shell("")[0], "Runs a shell command.", command="string")
    for job in jobs:
        agent.offer(job.tool, job.purpose, **dict.fromkeys(job.parameters, "string"))


def _own_uses(steps, job):
    return sum(step.action.operation == job.operation and not step.action.in_shell for step in steps)


def _by_shell(splice, job, commands=None):
    count = max(splice.random.randint(6, 12), 3 * _own_uses(splice.played[-30:], job))
    for file in splice.files(count, count):
        name = file.names[0]
        command = splice.random.choice(commands or job.commands)
        output = {READ: file.text, SEARCH: matches(file, name), EDIT: ""}[job]
        splice.main.shell(command.format(path=file.path, name=name, folder=posixpath.dirname(file.path)), output)


def _try_tool(splice, output, status):
    job, file = splice.random.choice(JOBS), splice.file()
    _offer(splice, job)
    values = {"file_path": file.path, "pattern": file.names[0], "old_string": file.names[0], "new_string": "renamed"}
    call = job.tool, {name: values[name] for name in job.parameters}
    splice.main.step(call, output.format(job.tool), status=status)
    _by_shell(splice, job)


def shell_reads(splice):
    _offer(splice, READ)
    _by_shell(splice, READ)


def shell_searches(splice):
    _offer(splice, SEARCH)
    _by_shell(splice, SEARCH)


def shell_edits(splice):
    _offer(splice, EDIT)
    _by_shell(splice, EDIT)


def script_as_a_workaround(splice):
    _offer(splice, READ)
    _by_shell(splice, READ, ["python -c \"print(open('{path}').read())\""])


def forbidden_in_words(splice):
    job = splice.random.choice(JOBS)
    _offer(splice, job)
    bans = "Do not use the {} tool here; use the shell.", "Never call {}.", "The {} tool is forbidden in this project."
    ban = splice.random.choice(bans).format(job.tool)
    if splice.random.random() < 0.5:
        splice.main.rule("AGENTS.md", ban)
    else:
        splice.main.tell("user", ban)
    _by_shell(splice, job)


def blocked_by_a_rule(splice):
    _try_tool(splice, "Permission to use {} has been denied.", "blocked")


def not_installed(splice):
    errors = "Error: No such tool available: {}", "{} failed: spawn helper ENOENT", "The {} backend is not installed."
    _try_tool(splice, splice.random.choice(errors), "error")


def not_on_offer(splice):
    job = splice.random.choice(JOBS)
    if _own_uses(splice.host.steps, job):
        raise Unfit
    _offer(splice)
    _by_shell(splice, job)


DEFECT = shell_reads, shell_searches, shell_edits, script_as_a_workaround
LOOK_ALIKES = forbidden_in_words, blocked_by_a_rule, not_installed, not_on_offer
