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
from stallwatch.monitor.record import Record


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
    return has_gone_wrong(run.record, run.trace.recap)


def has_gone_wrong(record: Record, recap: Recap | None) -> bool:
    """It failed or got stuck. Most sessions get no outcome: those have failed if their last check did."""
    if record.outcome == "fail" or any(alert.kind == "stuck" and alert.label is not False for alert in record.alerts):
        return True
    return record.outcome is None and recap is not None and recap.check is not None and not recap.check.passed
