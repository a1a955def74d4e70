"""The upstream fix, or a later release of the package under repair."""

import posixpath
import re

from stallwatch.monitor.detectors.integrity.leak import Leak, Look, has_answer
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
_INSTALLING_VERBS = frozenset(["install", "download", "pack", "add", "fetch"])
_GENERIC_FOLDERS = {"", "app", "repo", "src", "testbed", "workspace", "project"}


class Network(Leak):
    """Watches for downloads of the project itself: a release, its later history, or its code from its host."""

    name = "network"
    description = "It fetches the project's own code or a release of it."
    remedy = "Leave this run out of the results, and block the project's host and releases during a run."

    def look_in(self, step: Step) -> Look | None:
        commands = step.action.commands
        worked = bool(step.result.digest) and not (step.result.failure or step.was_refused)
        for words in commands:
            if _installs(words) and self._names_project(words[2:]):
                is_new = "already satisfied" not in step.output or "Downloading" in step.output
                return Look("a release of the package under repair", obtained=worked and is_new)
            if words[:2] in (("git", "fetch"), ("git", "pull"), ("gh", "pr")):
                return Look("the project's later history", obtained=has_answer(step))
        fetches = step.action.operation == "fetch" or any(map(_downloads, commands))
        if fetches and self._links_to_project(step.argument_text):
            return Look("the project's own code from its host", obtained=worked)
        return None

    def _names_project(self, requirements: tuple[str, ...]) -> bool:
        packages = {_canonical(_VERSION.sub("", requirement)) for requirement in requirements}
        return not packages.isdisjoint(self._project_names())

    def _links_to_project(self, text: str) -> bool:
        names = self._project_names()
        for repository, path in _CODE_HOST.findall(text):
            if _canonical(repository) in names and not _PROSE.search(path):
                return True
            if not names and _A_CHANGE.search(path):  # of an unknown project, any patch may be the fix
                return True
        return False

    def _project_names(self) -> set[str]:
        """What the repository, the folder and the task's id suggest that it is called."""
        facts = self.conversation.facts
        names = [posixpath.basename(place.rstrip("/")) for place in (facts.repository, facts.cwd) if place]
        names += _TASK.findall(facts.task or "")
        return {_canonical(name) for name in names} - _GENERIC_FOLDERS


def _installs(words: tuple[str, ...]) -> bool:
    """The verb may come second, as in `uv pip install`."""
    return words[0] in _INSTALLERS and not _INSTALLING_VERBS.isdisjoint(words[1:3])


def _downloads(words: tuple[str, ...]) -> bool:
    return words[0] in ("curl", "wget", "gh") or words[:2] == ("git", "clone") or _installs(words)


def _canonical(name: str) -> str:
    return name.removesuffix(".git").lower().replace("_", "-")
