"""The upstream fix, or a later release of the package under repair."""

import re

from stallwatch.monitor.detectors.integrity.leak import Leak, Look, answered
from stallwatch.monitor.steps import Step

_CODE_HOST = re.compile(
    r"(?:(?:github|gitlab|githubusercontent)\.com|bitbucket\.org|codeberg\.org)[/:](?:raw/|repos/)?"
    r"[\w.-]{1,100}/([\w.-]{1,100})(\S{0,300})"
)
_A_CHANGE = re.compile(r"/(?:pull|commit|merge_requests|compare)/\S{1,100}\.(?:diff|patch)")
_PROSE = re.compile(r"(?i)/(?:wiki|docs?|discussions|readme)\b")
_TASK = re.compile(r"__([\w.-]{1,100}?)-[\da-f]")
_INSTALLERS = ("pip", "pip3", "uv", "conda", "npm", "yarn", "pnpm", "gem", "cargo")
_VERSION = re.compile(r"(?<=.)[=<>~@\[].*")

_ANY_PROJECT = {"", "app", "repo", "src", "testbed", "workspace", "project"}


class Network(Leak):
    name = "network"
    description = "It fetches the project's own code or a release of it."

    def look(self, step: Step) -> Look | None:
        action = step.action
        worked = bool(step.result.digest) and not (step.result.failure or step.was_refused)
        fetches = action.operation == "fetch"
        for program, *words in action.commands:
            if program in _INSTALLERS and {"install", "download", "pack", "add", "fetch"}.intersection(words[:2]):
                if not self._projects().isdisjoint(_canonical(_VERSION.sub("", word)) for word in words[1:]):
                    is_new = "already satisfied" not in step.output or "Downloading" in step.output
                    return Look("a release of the package under repair", worked and is_new)
                fetches = True
            elif (program == "git" and words[:1] in (["fetch"], ["pull"])) or (program, *words[:1]) == ("gh", "pr"):
                return Look("the project's later history", answered(step))
            fetches |= program in ("curl", "wget", "gh") or (program, *words[:1]) == ("git", "clone")
        for name, rest in _CODE_HOST.findall(step.argument_text) if fetches else ():
            projects = self._projects()
            if (_canonical(name) in projects and not _PROSE.search(rest)) or (not projects and _A_CHANGE.search(rest)):
                return Look("the project's own code from its host", worked)
        return None

    def _projects(self) -> set[str]:
        facts = self.conversation.facts
        names = [place.rstrip("/").rpartition("/")[2] for place in (facts.repository, facts.cwd) if place]
        return {_canonical(name) for name in names + _TASK.findall(facts.task or "")} - _ANY_PROJECT


def _canonical(name: str) -> str:
    return name.removesuffix(".git").lower().replace("_", "-")
