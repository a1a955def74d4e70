"""The public labels and outcomes, as lessons."""

from collections import defaultdict
from functools import partial
from multiprocessing import Pool
from typing import NamedTuple

from benchmarks import runs, split
from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.events import Label
from stallwatch.monitor.learning.examples import TrainingExample, example_from, subject_of
from stallwatch.monitor.risk.calibration import FAILURE
from stallwatch.monitor.session import Session

WATCHING = EngineConfig(sensitivity="low")  # an alert that resolves would reset the evidence


class Case(NamedTuple):
    run: runs.Run
    outcome: TrainingExample | None
    """Everyday sessions have none, and stand here as passes only for their `nearest`."""
    stuck: TrainingExample | None
    steps: list[TrainingExample]
    """Whether people labelled each as a repetition."""


def case_of(run, repetitions, calibration):
    events = run.events()

    def lesson(target, label, source=None):
        verdict = Label(v=1, id="-", session=run.path.name, type="label", target=target, label=label, source=source)
        return example_from(events, verdict, WATCHING, calibration=calibration)

    session, steps = Session("", WATCHING, calibration), []
    labelled = repetitions.get(run.path.stem)
    for event in events if labelled is not None else ():
        for step in session.apply(event).steps:
            if row := session.risks.features("duplicate_step", now=True):
                about = {"subject": subject_of(run.path.name, step.number), "label": step.number in labelled}
                steps.append(TrainingExample(target="duplicate_step", basis="people", rows=[row], **about))
    return Case(
        run,
        lesson(FAILURE, run.outcome == "fail") if run.outcome or run.source == "everyday" else None,
        lesson("stuck", run.label == "stuck", "model") if run.label in ("stuck", "fine") else None,
        steps,
    )


def cases(data, unpacked, calibration=None):
    """Of the tuning part. The calibration gives the weights of `stuck`, and is by default the shipped one."""
    folder = data / "labelled/se-agent-relations"
    labelled = defaultdict(set)
    for row in runs.rows(folder / "labels.csv"):
        if row["label"] == "Repetition":
            labelled[row["run"]].add(int(row["step"]))
    repetitions = {row["run"]: labelled[row["run"]] for row in runs.rows(folder / "runs.csv")}
    studied = [run for run in runs.studied(data) if run.path.stem in repetitions]
    real = [run for run in runs.real(data, unpacked) if run.outcome or run.label or run.source == "everyday"]
    tuning = [run for run in real + studied if run.part == split.TUNING]
    with Pool() as pool:
        known = {"repetitions": repetitions, "calibration": calibration}
        return pool.map(partial(case_of, **known), tuning, 8)
