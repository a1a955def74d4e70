"""What the labelled runs and the stories ask of the weights of `stuck`."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks import runs, scenarios, split
from stallwatch.monitor.detectors.stuck.kinds import PATTERNS
from stallwatch.monitor.learning.demands import Demand, Peaks
from stallwatch.monitor.risk.calibration import PRIORS, StuckWeights
from stallwatch.monitor.session import Session

# With these no episode opens, and so none ends and clears the evidence.
_WEIGHTLESS = PRIORS.model_copy(update={"stuck_weights": StuckWeights(by_trait=dict.fromkeys(PATTERNS, 1e-6))})
MARGIN = 1.05
STORY_WEIGHT = 3.0  # a story's answer is certain, where a label is a judgement


@contextmanager
def stories(data):
    """The sessions that were written as tests, with the right answer for each."""
    with tempfile.TemporaryDirectory() as own:
        scenarios.write(Path(own))
        written = runs.scenarios(Path(own), "own scenarios") + runs.scenarios(data / "scenarios", "scenarios")
        written += runs.scenarios(data / "cases", "cases")
        yield [run for run in written if run.label in ("stuck", "fine") and run.path.is_file()]


def labelled(data, unpacked):
    """The real runs of the tuning part that are labelled as stuck or fine."""
    return [run for run in runs.real(data, unpacked) if run.part == split.TUNING and run.label in ("stuck", "fine")]


def demands_of(run):
    """A loop asks for an alert within its window, and for none before. Any other run asks for none at all."""
    quiet, due = Peaks({}), Peaks({})
    sessions = {}
    for event in run.events():
        if event.session not in sessions:
            sessions[event.session] = Session(event.session, calibration=_WEIGHTLESS)
        conversation = sessions[event.session].conversation
        weighings = conversation.stuck.weighings
        sessions[event.session].apply(event)
        if run.label == "stuck" and conversation.step >= run.window.stop:
            break
        if conversation.stuck.weighings > weighings:
            (due if conversation.step in run.window else quiet).add_weighing(conversation.stuck)
    weight = 1.0 if run.task else STORY_WEIGHT
    return [
        Demand(alerts=peaks is due, moments=peaks.moments, margin=MARGIN, weight=weight)
        for peaks in (quiet, due)
        if peaks.moments
    ]
