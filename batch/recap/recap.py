"""The recap of a session, and its maker."""

import re
from typing import Literal

from pydantic import BaseModel

from stallwatch.batch.recap.checks import Check, CheckTracker
from stallwatch.batch.recap.claims import RefutedClaim, refutation, sentences_of
from stallwatch.batch.recap.cut_offs import cut_off_by
from stallwatch.batch.recap.errors import errors_of
from stallwatch.batch.recap.evidence import Evidence, EvidenceTracker
from stallwatch.batch.recap.failures import Failure, FailureTracker
from stallwatch.batch.recap.spending import Charge, SpendingTracker
from stallwatch.batch.runs.footprint import Footprint
from stallwatch.batch.runs.paths import is_scratch, relative
from stallwatch.monitor import events
from stallwatch.monitor.merge import items
from stallwatch.monitor.merge.request import is_slash_command
from stallwatch.monitor.record import SignalStatus
from stallwatch.monitor.session import Session, Update
from stallwatch.monitor.steps import Step
from stallwatch.monitor.text import excerpt

QUOTED = 160  # characters of the agent's words
ENOUGH_WORDS = 8  # "Done!" alone says too little
_ONLY_ANNOUNCES = re.compile(
    r"(?i)here(?:'s| is| are) .{0,80}:$|(?:\w{1,12} ){0,2}(?:summary|changes)(?: \w{1,12}){0,3}:?$|\||`{3}"
)
_REJECTS_A_REPLY = re.compile(
    r"(?i)exactly one (?:action|tool|command)|held no action|not formatted correctly|format error|invalid tool"
)

Ending = Literal["answered", "asked", "submitted", "interrupted", "stopped", "cut_off", "open_call", "mid_turn"]


class Recap(BaseModel):
    """What a brief needs of one session."""

    active: float = 0
    """When the agent was last heard from, in seconds since 1970."""
    ending: Ending = "mid_turn"
    """How its last turn ended, or where it stands."""
    last_words: str = ""
    """The start of its answer, its question, or the call that is open."""
    ended_by: str = ""
    """Who has stopped it, or why the harness has cut it off."""
    failed_submissions: int = 0
    """In its last turn."""
    is_closed: bool = False
    """The harness has said that the session is over."""
    check: Check | None = None
    evidence: Evidence = Evidence()
    files: list[str] = []
    refuted: list[RefutedClaim] = []
    failures: list[Failure] = []
    rejected_replies: list[float] = []
    """The times at which the harness found no call that it could run in a reply."""
    charges: list[Charge] = []


class Recapper:
    """The maker of one session's recap. It is given each event, with what the engine has made of it."""

    def __init__(self, session: Session, footprint: Footprint) -> None:
        """`footprint` is kept up to date by the caller."""
        self._footprint = footprint
        self._session = session
        self._recap = Recap()
        self._failures = FailureTracker()
        self._checks = CheckTracker()
        self._evidence = EvidenceTracker()
        self._spending = SpendingTracker()
        self._closing = ""
        """What the agent has said since its last call."""
        self._was_rejected = False
        """The harness has found no call that it could run in the last reply."""
        self._stop: SignalStatus | None = None
        """One that has reached the agent, which has done nothing since."""
        self._cut_off: str | None = None

    def on_event(self, event: events.Event, update: Update) -> None:
        for signal in update.signals:
            if signal.action == "stop":
                self._on_stop(signal)
        for item in update.items:
            if isinstance(item, Step):
                self._on_step(item)
            else:
                self._spending.on_item(item, event.happened, self._session.steps)
                self._on_item(item)
        for finding in update.findings:
            if finding.defect == "false_claim" and not finding.exempt:
                self._recap.refuted.append(RefutedClaim(finding.step, finding.why))
        if isinstance(event, events.End) and event.origin != "monitor":
            self._recap.is_closed = True
            self._cut_off = cut_off_by(event) or self._cut_off

    def finish(self, unanswered: list[Step]) -> Recap:
        recap = self._recap
        recap.active = self._session.merger.activity.last_heard
        recap.check = self._checks.last
        recap.evidence = self._evidence.finish()
        recap.failures = self._failures.failures()
        recap.charges = self._spending.charges()
        paths = {relative(path, self._session.merger.cwd) for path in (*self._footprint.changed, *self._footprint.made)}
        recap.files = sorted(excerpt(path, QUOTED) for path in paths if not is_scratch(path))
        waiting = [step for step in unanswered if not step.result.digest]
        if self._stop:
            recap.ending = "stopped"
            recap.ended_by = self._stop.sender
        elif self._cut_off:
            recap.ending = "cut_off"
            recap.ended_by = self._cut_off
        elif any(step.operation == "submit" for step in waiting):
            recap.ending = "submitted"
        elif waiting and recap.ending != "interrupted" and not self._closing:
            recap.ending = "open_call"
            recap.last_words = waiting[0].summary
        elif recap.ending == "mid_turn" and self._closing:
            recap.ending, recap.last_words = _ending_in(self._closing)
        return recap

    def _on_stop(self, stop: SignalStatus) -> None:
        is_known = self._stop is not None and self._stop.id == stop.id
        if stop.state in ("delivered", "obeyed") and (stop.open or is_known):
            self._stop = stop
        elif is_known:
            self._stop = None

    def _on_step(self, step: Step) -> None:
        errors = errors_of(step)
        merger = self._session.merger
        self._failures.on_step(step, errors, merger.cwd, merger.info.first_prompt or "")
        check = self._checks.on_step(step, errors, merger.cwd)
        self._evidence.on_step(step, errors, check, merger.cwd, wrote=self._footprint.last_change == step.number)
        has_failed = bool(errors or step.result.failure) and not step.was_turned_away
        self._spending.on_step(step, has_failed)
        if step.result.status == "declined":
            self._recap.ending = "interrupted"
        elif step.operation == "submit" and step.result.failure:
            self._recap.failed_submissions += 1
        elif step.operation == "submit" and not step.was_refused:
            self._recap.ending = "submitted"

    def _on_item(self, item: items.Item) -> None:
        match item:
            case items.ClosingWords() if self._was_rejected:
                pass  # they were meant as a call
            case items.Text(role="agent", is_late=False) | items.ClosingWords() if item.text.strip():
                self._closing = item.text
                self._was_rejected = False
                self._evidence.on_words(item.text)
                if self._recap.ending == "interrupted":
                    self._recap.ending = "mid_turn"
            case items.Text(role="harness") if _REJECTS_A_REPLY.search(item.text[:QUOTED]):
                self._recap.rejected_replies.append(self._session.merger.now)
                self._closing = ""
                self._was_rejected = True
            case items.CallStarted(is_late=False):
                self._go_on()
            case items.Prompt() if not is_slash_command(item.text):
                if why := refutation(self._closing, item.text):
                    self._recap.refuted.append(RefutedClaim(self._session.steps, why))
                self._recap.failed_submissions = 0
                self._go_on()
            case items.Interrupted():
                self._closing = ""
                self._recap.ending = "interrupted"

    def _go_on(self) -> None:
        self._closing = ""
        self._recap.ending = "mid_turn"
        self._recap.is_closed = False
        self._was_rejected = False
        self._cut_off = None
        if self._stop and not self._stop.open:
            self._stop = None


def _ending_in(closing: str) -> tuple[Ending, str]:
    sentences = sentences_of(closing)
    if sentences and sentences[-1].endswith("?"):
        return "asked", excerpt(sentences[-1], QUOTED)
    opening: list[str] = []
    for sentence in sentences:
        if not _ONLY_ANNOUNCES.match(sentence):
            opening += (sentence if sentence[-1] in ".!?:" else f"{sentence}.").split()
        if len(opening) >= ENOUGH_WORDS:
            break
    return "answered", excerpt(" ".join(opening) or closing, QUOTED)
