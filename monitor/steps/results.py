"""What a result says: whether it is a failure, and which one. Many harnesses flag none, so the text is read too."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from stallwatch.monitor.events import Result, Status
from stallwatch.monitor.operations import Action, read_test_run
from stallwatch.monitor.text import digest, excerpt, without_noise

ERROR_LINES = 40  # that many of the last tell one failure from another
SHORT = 400  # characters; in a longer output, only the plainest signs are taken for a failure
LOOKS = ("read", "search", "list")

_ERROR_WORDS = (
    *("error", "exception", "fail", "fatal", "panic", "denied", "not found", "cannot", "can't", "no such", "unable"),
    *("invalid", "refused", "undefined", "expected"),
)
_ERROR_WORD = re.compile("|".join(_ERROR_WORDS) + "|^e  ")
_NAMED_ERROR = re.compile(r"\w(?:Error|Exception)\b|(?i:error|fatal)[:\[]")
_PLAIN_FAILURE = re.compile(
    r"^(?:Traceback \(most|[\w.]{0,80}(?:Error|Exception)(?::|$)|(?i:error|fatal|panic)(?:\[\w{1,9}\])?[:!]"
    r"|npm (?:ERR!|error)|FAILED\b|\[ERROR\])|\*\*\* .{0,200}(?:Error \d|Stop\.)|\W\WERROR: |│ Error: "
    r"|: (?:(?:fatal )?error[:\[ ]|(?:command )?not found$|No such file|syntax error|Permission denied|unexpected EOF)"
    r"|: (?:can't open|cannot (?:access|stat|open)|unrecognized |unknown (?:command|option)|invalid option)"
    r"|' is not (?:a git command|recognized)",
    re.MULTILINE,
)
_SHORT_FAILURE = re.compile(
    r"(?<!no )(?<!0 )(?<!without )\b(?:error|failed|failure)\b(?![=:] ?(?:0|none|null|false))"
    r"|\b(?:could not|couldn't|cannot|unable to|denied|refused|forbidden|unauthori[sz]ed|timed out|not found"
    r"|unavailable|does not exist|invalid|captcha|enable javascript|too many requests)\b",
    re.IGNORECASE,
)
_SUCCESS = re.compile(
    r"\b(?:ok|pass(?:ed|ing|es)?|succe\w{2,8}|done|finished|compil(?:ed|es)|built|clean|valid|up.to.date|works"
    r"|correct(?:ly)?|(?:no|0) (?:\w{1,12} )?(?:errors?|issues?|problems?|offen[cs]es|warnings?|failures?)"
    r"|(?:failures|errors)[:=] ?0"
    r"|elapsed|took|latency|real|[nµm]s/op)\b|[✓✔✅]",  # where a time is measured, the masked part is the news
    re.IGNORECASE,
)
_NOTHING = re.compile(
    r"\(?(?:\w{1,12} completed with )?no (?:output|content)|\(empty\)|your command ran successfully and did not"
    r"|(?:no|found 0|0) (?:\w{1,12} )?(?:files?|match|results?)"
    r'|\[\s*\]$|\{.{0,200}"(?:total(?:_count)?": ?0\b|(?:items|results|matches|hits)": ?\[\])',
    re.IGNORECASE,
)
_JOB_WORDS = ("stat", "phase", "no such", "exited", "finished", "ended", "unknown")
_JOB_ALIVE = re.compile(r"(?i)\b(?:status|state|phase)\W{1,5}(?:running|pending|in.progress|queued|waiting|building)")
_JOB_OVER = re.compile(
    r"\b(?:status|state)\W{1,4}(?:failed|completed|killed|exited|finished|done|error|cancel|succe)"
    r"|no such (?:process|job|task|shell)|(?:has|already) (?:exited|finished|ended)|unknown (?:process|session)",
    re.IGNORECASE,
)
# Python prints some only at the first import, and they say nothing of the run.
_WARNING = re.compile(r"^\S{1,300}:\d{1,7}: \w{0,40}Warning: .*(?:\n  .*)?\n?", re.MULTILINE)
# In a failure these say where and in which process, not what. Line numbers drift with each edit.
_CIRCUMSTANCES = re.compile(
    r"(?i:line|lineno|char|goroutine|thread|process|seed)[ =#]{1,2}\d{1,10}|(?<=\w):\d{1,7}(?::\d{1,4})?\b"
    r"|\(\d{1,7},\d{1,4}\)|==\d{1,8}==|^[ >]{0,9}\d{1,7} {0,3}\||\b0x[\da-f]{1,16}",
    re.MULTILINE,
)
# Letters and digits in turn, which no name has.
_RANDOM = re.compile(r"(?<![A-Za-z\d])(?=(?:[A-Za-z]{0,12}\d{1,12}(?=[A-Za-z])){2})[A-Za-z\d]{8,}+")
_BAD_SYNTAX = re.compile(r"(?i)(?:syntax|indentation|parse) ?error|unexpected (?:token|eof)")
_NAMES = re.compile(
    r"'[^'\n]{0,200}'|\"[^\"\n]{0,200}\"|`[^`'\n]{0,200}[`']|(?<!\S)\S{1,80}(?=: (?:command )?not found)"
)


@dataclass(slots=True)
class ParsedResult:
    """What a result says."""

    status: Status | None = None
    digest: str | None = None
    """Equal for results that differ only in times and random ids. None if the log shows no result."""
    headline: str = ""
    """The line that says most."""
    failure: str | None = None
    """Equal for one failure, whichever command met it and on whichever line."""
    failure_kind: str | None = None
    """Equal where the line that says most is, but for the names in it; and for all errors of syntax."""
    empty: bool = False
    success: bool = False
    """It says that all is well, or has nothing to complain of."""
    job: Literal["alive", "over"] | None = None
    """What it says of a job that the agent may be waiting for."""

    @property
    def worked(self) -> bool:
        """The call was run, has a result, and did not fail."""
        return bool(self.digest) and self.status not in ("declined", "cancelled") and not self.failure


def only_looks(action: Action) -> bool:
    return action.operation in LOOKS and not action.executes


def parse_result(result: Result | None, action: Action) -> ParsedResult:
    if result is None:
        return ParsedResult()
    status = result.status or (None if result.exit_code is None else "error" if result.exit_code else "ok")
    if result.output is None and status is None:
        return ParsedResult()
    output = (result.output or "").strip()
    # A time or id in a file is content, not noise.
    text = output if only_looks(action) and status != "error" else _denoised(output)
    empty = not output or (len(output) < SHORT and bool(_NOTHING.match(output)))
    tests = read_test_run(output, None) if action.operation == "test" else None
    # `grep` exits with 1 when it finds nothing.
    if status not in ("declined", "cancelled") and not (empty and only_looks(action)):
        in_words = not tests.passed if tests else _reads_as_failure(text, action, status)
        if status in ("error", "blocked") or in_words:
            return _failure(result, status, text, action)
    if action.operation == "spawn":
        text, empty = _RANDOM.sub("", text), False
    success = empty or bool(tests) or bool(_SUCCESS.search("\n".join(text[-SHORT:].split("\n")[-4:])))
    # A program ends with its answer, and a file or listing begins with it.
    lines = output[-SHORT * 5 :].split("\n")[::-1] if action.executes and action.in_shell else output.split("\n", 5)
    line = next((line for line in lines if _says_something(line, action)), "")
    return ParsedResult(
        status, result.digest or digest(text), excerpt(line, 110), None, None, empty, success, _job(text[:SHORT])
    )


def _job(text: str) -> Literal["alive", "over"] | None:
    """A pipeline lives while any of its jobs does."""
    lower = text.lower()
    if not any(word in lower for word in _JOB_WORDS):  # far quicker than the patterns
        return None
    return "alive" if _JOB_ALIVE.search(text) else "over" if _JOB_OVER.search(text) else None


def _says_something(line: str, action: Action) -> bool:
    """Not a heading, a prompt, or the echo of the command."""
    line = line.strip()
    return (
        bool(line)
        and not line.endswith((":", "#", "$"))
        and not (action.subject and line.endswith(action.subject) and action.in_shell)
    )


def _denoised(output: str) -> str:
    return without_noise(_WARNING.sub("", output) if "Warning: " in output else output)


def _reads_as_failure(text: str, action: Action, status: Status | None) -> bool:
    if action.operation in ("noop", "plan", "submit") or (action.operation in LOOKS and text.count("\n") > 2):
        return False
    if action.operation == "edit" and not action.in_shell:
        text = text[:200].partition("\n")[0]  # the rest is the edited file
    elif action.operation == "vcs" and not action.mutates:
        return False
    if _PLAIN_FAILURE.search(text[-5 * SHORT :]):
        return True
    told = status is not None and action.operation in (*LOOKS, "edit", "run", "vcs", "install")
    return not told and len(text) < SHORT and bool(_SHORT_FAILURE.search(text))


def _failure(result: Result, status: Status | None, text: str, action: Action) -> ParsedResult:
    text = _RANDOM.sub("", _CIRCUMSTANCES.sub("", text))
    whole = result.digest or digest(text)
    # An editing tool goes on to quote the attempt, which differs each time.
    errors = _first_sentence(text) if action.operation == "edit" and not action.in_shell else _error_lines(text)
    errors = "spawn" if action.operation == "spawn" else errors  # a model words the same failure anew each time
    # A failure without words says nothing by itself, and a tool's refusal is about the file that it was given.
    about = (action.identity,) if not text else () if action.in_shell else action.targets
    headline = _headline((result.output or "").strip()) or (f"exit code {result.exit_code}" if result.exit_code else "")
    plain_headline = _headline(text)
    kind = "syntax" if _BAD_SYNTAX.search(plain_headline) else digest(_NAMES.sub("", plain_headline)) if text else None
    return ParsedResult(
        status, whole, headline, digest(errors, *about), kind, not text, job="over" if action.polls else None
    )


def _first_sentence(text: str) -> str:
    first, _, rest = text.partition("\n")
    return first if " " in first.strip() else first + rest.partition("\n")[0]


def _error_lines(text: str) -> str:
    """The lines that tell of the failure. A bare error's name, or bad syntax, needs the code that it points to."""
    lines = [line for line in (line.strip()[:300] for line in text.lower().split("\n")) if line.strip("^~ ")]
    found: list[str] = []
    for before, line in zip(["", *lines], lines, strict=False):
        if _ERROR_WORD.search(line) and not line.startswith('file "'):
            found += [line] if len(line.split()) > 1 and not _BAD_SYNTAX.match(line) else [before, line]
    return "\n".join((found if len(lines) > 4 and found else lines)[-ERROR_LINES:])


def _headline(output: str) -> str:
    lines = output.split("\n")
    last_first = range(len(lines) - 1, -1, -1)
    named = (number for number in last_first if _NAMED_ERROR.search(lines[number]))
    worded = (number for number, line in enumerate(lines) if _ERROR_WORD.search(line.lower()))
    number = next(chain(named, worded, last_first))
    heading = lines[number].rstrip().endswith(":")
    return excerpt(" ".join(lines[number : number + 1 + heading]), 110)
