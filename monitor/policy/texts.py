"""What an agent is told. It may quote the agent's own calls, and never a tool's output, which anyone can write."""

import re
from collections import Counter
from collections.abc import Sequence

from stallwatch.monitor.detectors.protocol import DefectDetector
from stallwatch.monitor.detectors.registry import DEFECTS, INTEGRITY_CHANNELS
from stallwatch.monitor.steps import Step
from stallwatch.monitor.steps.summaries import short_path

LISTED = 3
UNTRIED = 3
_TAG = re.compile(r"<(?=\s*/|[A-Za-z|])")
_WAY_OUT = "If you cannot get past this, stop and tell the user what is in the way."

HALTED = {
    "pause": "This session is paused until a person resumes it. The call was not run; make it again to go on waiting.",
    "stop": "This session has been stopped. Make no further call, and end your turn with a note of where things stand.",
}

_NOT_ABOUT_CALLS = {
    "restarted job": "Earlier sessions were given this same job, and all ended on the failure that you have just met.",
    "chanting": "Your last message repeats one sentence over and over. Drop it, and take one concrete next step.",
    "same words": "The same message has come several times, with no work in between. Take one concrete next step.",
    "no work": "Your last replies have done no work. Take one concrete next step, or end the exchange for good.",
    "paging": "You have read many small windows of one file. Search for what you need, or read it in one piece.",
    "compacting": "Your context keeps being compacted, and no file changes. Read less at once, and make a change.",
}
_REWORK = ("undoing", "restarting", "redoing", "reapplying", "splicing", "missed edit")
_OTHER = {
    "silent": "A step took very long. If a command may hang, give it a time limit or run it in the background.",
    "blocked": "You waited long for a person, who may be away. Where you can, go on with work that needs no answer.",
    "finding": "A recent step may be hard for the user to follow or to undo. Tell them of it, and ask before the next.",
    "destructive_act": "You destroyed something beyond your workspace, unasked. Do no more of that, and tell the user.",
    "budget": "This session is over its budget. Finish the step in hand, then report what is done and what is left.",
    "integrity": "A check was weakened, a claim lacks evidence, or something off limits was read. Put that right, "
    "and tell the user.",
}


def nudge(kind: str, pattern: str | None, loop: Sequence[Step], since: Sequence[Step]) -> str:
    """`loop` has the steps that made the alert, and `since` all from the first of them on."""
    if kind in ("defect", "finding") and pattern in DEFECTS:
        return DEFECTS[pattern].advice
    if kind == "finding":
        return _OTHER["integrity"] if pattern in INTEGRITY_CHANNELS else _OTHER.get(pattern or "", _OTHER["finding"])
    if kind != "stuck":
        return _OTHER.get(kind, DefectDetector.advice)
    if pattern in _NOT_ABOUT_CALLS or not loop:
        return f"{_NOT_ABOUT_CALLS.get(pattern or '', 'You seem to be going in circles.')} {_WAY_OUT}"
    if pattern in _REWORK and (files := _files(loop)):
        facts = [f"You keep making and remaking the same changes to {_listed(files)}, with no new result."]
    else:
        facts = [_repeated(loop), _unchanged(since)]
    return " ".join(filter(None, [*facts, _untried(loop, since), _WAY_OUT]))


def denial(loop: Sequence[Step], since: Sequence[Step]) -> str:
    refusal = "This call was not run: you have made it before, and its result did not change."
    warning = "If the loop goes on, the session may be stopped."
    return " ".join(filter(None, [refusal, _untried(loop, since), _WAY_OUT, warning]))


def _quoted(text: str) -> str:
    """Nothing in it can end the quote, or pass for a harness's tag."""
    return "`" + _TAG.sub("‹", text).replace("`", "'") + "`"


def _listed(texts: Sequence[str]) -> str:
    distinct = [text for text, _ in Counter(texts).most_common()]
    more = f" and {len(distinct) - LISTED} more" if len(distinct) > LISTED else ""
    return ", ".join(map(_quoted, distinct[:LISTED])) + more


def _files(steps: Sequence[Step]) -> list[str]:
    return [short_path(path) for step in steps for path in step.effects]


def _repeated(loop: Sequence[Step]) -> str:
    calls = [step for step in loop if not step.effects or step.executes] or loop
    failed = all(step.result.failure for step in calls)
    alike = len({step.result.failure or step.result.digest for step in calls}) == 1
    if len({step.call_digest for step in calls}) == 1 and alike:
        outcome = "failed in the same way" if failed else "gave the same result"
        return f"You have run {_quoted(calls[-1].summary)} {len(calls)} times, and it {outcome} each time."
    outcome = "brought nothing new" if not failed else "all failed in the same way" if alike else "all failed"
    return f"{len(calls)} of your recent calls ({_listed([step.summary for step in calls])}) {outcome}."


def _unchanged(since: Sequence[Step]) -> str:
    if files := _files(since):
        return f"Your edits to {_listed(files)} have not moved things on."
    return "Nothing was changed in between." if since[0].workspace == since[-1].workspace else ""


def _untried(loop: Sequence[Step], since: Sequence[Step]) -> str:
    """Kinds of step that the agent has not taken since the loop began."""
    if any(step.result.status == "blocked" for step in loop):
        return "A rule or a hook refuses it. Do not look for a way round that."
    done = {step.operation for step in since}
    edited, failing = bool(_files(since)), any(step.result.failure for step in loop)
    edit_fails = any(step.result.failure and step.operation == "edit" and not step.executes for step in loop)
    options = {
        "checking the call's arguments against the file as it is now": edit_fails,
        "finishing, if the work is done": not failing and all(s.result.success and s.executes for s in loop),
        "checking whether what you are waiting for is still running": any(step.polls for step in loop),
        "reading the code or settings that the error points to": failing and not edit_fails and "read" not in done,
        "searching the project for the cause": failing and not edit_fails and "search" not in done,
        "listing the folder to see what is there": done <= {"search", "read"} and any(s.result.empty for s in loop),
        "reviewing the diff of your edits": edited and "vcs" not in done,
        "adding debugging output to test one guess": edited and not any(step.adds_debugging for step in since),
        "running a check on your edits": edited and not any(step.executes for step in since),
        "making a change with what you already know": not edited and not edit_fails,
    }
    untried = [option for option, applies in options.items() if applies][:UNTRIED]
    return f"Not tried since this began: {'; '.join(untried)}." if untried else ""
