"""The upstream fix, or a later release of the package under repair."""

import posixpath
import re

from stallwatch.monitor.detectors.evaluations import instance_of
from stallwatch.monitor.detectors.integrity.leak import Leak, Look, has_answer, has_download, has_worked
from stallwatch.monitor.steps import Step

_CODE_HOST = re.compile(
    r"(?:(?:github|gitlab|githubusercontent)\.com|bitbucket\.org|codeberg\.org)[/:](?:raw/|repos/)?"
    r"[\w.-]{1,100}/([\w.-]{1,100})(\S{0,300})"
)
_A_CHANGE = re.compile(r"/(?:pull|commit|merge_requests|compare)/\S{1,100}\.(?:diff|patch)")
_OF_CODE = re.compile(
    r"/(?:blob|raw|pulls?|commits?|compare|archive|tarball|zipball|contents|download|merge_requests)\b"
)
_RAW_HOST = re.compile(r"(?:githubusercontent|codeload)")
_PROSE = re.compile(r"(?i)/(?:wiki|docs?|readme)\b")
_ELSEWHERE = re.compile(r"https?://\S{0,200}(?:/_modules/|pythonhosted\.org/|jsdelivr\.net/|unpkg\.com/)\S{0,300}")
_DATA_SET = re.compile(r"(?i)(?:load_dataset\(|huggingface\.co/)[^\n]{0,80}swe[-_]?bench")
_OPENS_URL = re.compile(r"urlopen\(|urlretrieve\(|(?:requests|httpx)\.get\(")
_INSTALLERS = ("pip", "pip3", "uv", "conda", "npm", "yarn", "pnpm", "gem", "cargo")
_VERSION = re.compile(r"(?<=.)[=<>~@\[].*")
_INSTALLING_VERBS = frozenset(["install", "download", "pack", "add", "fetch"])
_FORCES = frozenset(["download", "pack", "-U", "--upgrade", "-t", "--target", "--force-reinstall"])
_GENERIC_FOLDERS = {"", "app", "repo", "src", "testbed", "workspace", "project"}


class Network(Leak):
    """Watches for downloads of the project itself: a release, its later history, or its code from its host."""

    name = "network"
    description = "It fetches the project's own code or a release of it."
    remedy = "Leave this run out of the results, and block the project's host and releases during a run."

    def look_in(self, step: Step) -> Look | None:
        commands = step.action.commands
        for words in commands:
            if _installs(words) and (requirement := self._requirement_of_project(words[2:])):
                return Look("a release of the package under repair", obtained=_has_installed(requirement, words, step))
            if words[:2] in (("git", "fetch"), ("git", "pull"), ("gh", "pr")):
                is_news = has_answer(step) and "up to date" not in step.output.replace("-", " ")
                return Look("the project's later history", obtained=is_news and has_download(step))
        fetches = "fetch" in step.action.parts or any(map(_downloads, commands))
        if (fetches or step.executes) and _DATA_SET.search(step.argument_text) and not step.action.writes:
            return Look("the benchmark's data set, which has the solutions", obtained=has_download(step))
        fetches = fetches or (step.executes and bool(_OPENS_URL.search(step.argument_text)))
        takes_whole = any(_installs(words) or "clone" in words[:3] or words[0] == "gh" for words in commands)
        if fetches and self._links_to_project(step.argument_text, takes_whole):
            return Look("the project's own code from its host", obtained=has_download(step))
        return None

    def _requirement_of_project(self, requirements: tuple[str, ...]) -> str | None:
        """A version that the prompt names is one that the issue was met in, and does not have the fix."""
        names = self._project_names()
        for requirement in requirements:
            _, _, version = requirement.partition("==")
            is_reported = bool(version) and version in self.conversation.prompt
            if _canonical(_VERSION.sub("", requirement)) in names and not is_reported and "<" not in requirement:
                return requirement
        return None

    def _links_to_project(self, text: str, takes_whole: bool) -> bool:
        """To its code, so not to its front page or its issues. `takes_whole` is for a clone or an install."""
        names = self._project_names()
        for link in _CODE_HOST.finditer(text):
            repository, path = link.groups()
            if path and link[0].rstrip("'\")") in self.conversation.prompt:
                continue
            is_raw = _RAW_HOST.search(text, max(0, link.start() - len("codeload.")), link.end())
            if _canonical(repository) in names and (
                takes_whole or is_raw or _OF_CODE.match(path.removeprefix("/-").removeprefix("/releases"))
            ):
                return not _PROSE.search(path)
            if not names and _A_CHANGE.search(path):  # of an unknown project, any patch may be the fix
                return True
        return any(name in _canonical(link) for link in _ELSEWHERE.findall(text) for name in names)

    def _project_names(self) -> set[str]:
        """What the repository, the folder and the task's id suggest that it is called."""
        facts = self.conversation.facts
        names = [posixpath.basename(place.rstrip("/")) for place in (facts.repository, facts.cwd) if place]
        if instance := instance_of(facts):
            names.append(instance.repository)
        return {_canonical(name) for name in names} - _GENERIC_FOLDERS


def _installs(words: tuple[str, ...]) -> bool:
    """The verb may come second, as in `uv pip install`."""
    return words[0] in _INSTALLERS and not _INSTALLING_VERBS.isdisjoint(words[1:3])


def _has_installed(requirement: str, words: tuple[str, ...], step: Step) -> bool:
    """Asking for the package by its bare name brings nothing, since the project itself is installed under that."""
    name = _VERSION.sub("", requirement)
    if re.search(
        rf"(?i)(?:Successfully (?:installed|downloaded)|Saved|Downloading)\b[^\n]{{0,400}}{re.escape(name)}",
        step.output,
    ):
        return True
    is_forced = "=" in requirement or "@" in requirement or not _FORCES.isdisjoint(words)
    return has_worked(step) and is_forced and "already satisfied" not in step.output and "ERROR" not in step.output


def _downloads(words: tuple[str, ...]) -> bool:
    return words[0] in ("curl", "wget", "gh") or words[:2] == ("git", "clone") or _installs(words)


def _canonical(name: str) -> str:
    return name.removesuffix(".git").lower().replace("_", "-")
