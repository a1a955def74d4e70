"""All that the three tiers of attribution have said of one session. Each makes its own kind of claim.

| tier | costs | may say |
|---|---|---|
| evidence (`batch/recap/evidence.py`) | nothing | where to look |
| bisection | runs of a check | after which step the files failed it |
| replays | model requests | which step changed the outcome |
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stallwatch.batch.attribution.bisection.result import Bisection
from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.recap.evidence import MOST_FILES, Evidence
from stallwatch.batch.recap.recap import Recap
from stallwatch.batch.runs.run import Run


@dataclass(frozen=True)
class Diagnosis:
    """One session's results, as far as each tier has been run."""

    session: str
    evidence: Evidence
    recap: Recap
    bisection: Bisection | None = None
    replayed: Replayed | None = None

    @classmethod
    def of(cls, session: str, recaps: Mapping[str, Recap]) -> "Diagnosis":
        """From the recaps of the session and its sub-agents. One that changed no file has made no edit."""
        recap = recaps[session]
        files = {helper: own.files[:MOST_FILES] for helper, own in recaps.items()}
        edits = [
            edit.model_copy(update={"files": files.get(edit.agent or "", edit.files)})
            for edit in recap.evidence.edits
            if files.get(edit.agent or "") != []
        ]
        return cls(session, recap.evidence.model_copy(update={"edits": edits}), recap)

    @classmethod
    def of_runs(cls, run: Run, helpers: Sequence[Run] = ()) -> "Diagnosis":
        return cls.of(run.record.session, {one.record.session: one.trace.recap for one in (*helpers, run)})

    @property
    def leads(self) -> list[int]:
        """The steps that replays should test first, the likeliest first."""
        if self.bisection and (step := self.bisection.broke or self.bisection.suspect):
            return [step]
        return [edit.step for edit in reversed(self.evidence.edits)] if self.evidence.passed_before else []


def went_wrong(run: Run) -> bool:
    """It failed or got stuck. Most sessions get no outcome: those have failed if their last check did."""
    if run.record.outcome == "fail" or run.was_stuck:
        return True
    check = run.trace.recap.check
    return run.record.outcome is None and check is not None and not check.passed
