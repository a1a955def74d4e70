"""The runs that the benchmarks measure on, with what is known about each."""

import csv
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from benchmarks import split
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.logs.files import Logs
from stallwatch.streams.logs.manifest import Manifest

OWN_LABELS = Path(__file__).with_name("labels")


@dataclass(frozen=True)
class Run:
    path: Path
    source: str
    """scenarios, own scenarios, corpus, loops, everyday, or the agent of a labelled set."""
    task: str = ""
    format: str = ""
    steps: int | None = None
    outcome: str = ""
    label: str = ""
    """stuck, fine, unclear or nothing."""
    window: range = range(0)
    """The steps at which an alert is on time."""
    note: str = ""
    config: str = ""

    @property
    def part(self):
        """`tuning` or `set-aside`. What was written as a test has no task, and is for tuning."""
        return split.part_of(self.task) if self.task else split.TUNING

    def events(self):
        logs = Logs([self.path], Intake(b"benchmark"), Manifest(), print)
        return [event for batch in logs.batches() for event in batch]


def half(task):
    """Detectors are tuned on one half of the tasks, and measured on the other."""
    return "tuning" if zlib.crc32(task.encode()) % 2 else "held-out"


def rows(file):
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def _labelled(row):
    label = row.get("label") or {"quiet": "fine"}.get(row["expect"], row["expect"])
    window = range(int(row["onset"]), int(row["deadline"]) + 1) if label == "stuck" else range(0)
    return {"label": label, "window": window, "note": row.get("why") or row.get("kind", "")}


def scenarios(folder, source):
    listed = rows(folder / "expected.csv")
    return [Run(folder / row.get("path", f"{row.get('name')}.jsonl"), source, **_labelled(row)) for row in listed]


def corpus(data, unpacked, name="corpus"):
    """The runs of one set. Beside the labels that come with it, they have those of benchmarks/labels."""
    listed = rows(data / name / "manifest.csv")
    if not all((unpacked / row["path"]).exists() for row in listed):
        for archive in (data / name).glob("*.tar.xz"):
            with tarfile.open(archive) as tar:
                tar.extractall(unpacked, filter="data")
    sheets = [data / name / "stuck-labels.csv", *sorted(OWN_LABELS.glob("stuck-*.csv"))]
    labels = {row["path"]: _labelled(row) for sheet in sheets for row in rows(sheet)}
    return [
        Run(
            unpacked / row["path"],
            "everyday" if row["task"].startswith("session-") else name,
            row["task"],
            row["format"],
            int(row["steps"]),
            row["outcome"],
            config=row["config"],
            **labels.get(row["path"], {}),
        )
        for row in listed
    ]


def real(data, unpacked):
    """The corpus, and the runs of models that loop more often."""
    return corpus(data, unpacked) + corpus(data, unpacked, "loops")


def studied(data):
    """Runs from two studies, with tools that no coding harness has."""
    found = []
    for folder in ("se-agent-relations", "agentrx-tau-retail"):
        for row in rows(data / "labelled" / folder / "runs.csv"):
            path = data / "labelled" / folder / f"runs/{row['run']}.json"
            outcome = "pass" if row["resolved"] == "1" else "fail"
            agent, task = row.get("agent", "tau-retail"), row.get("task", row["run"])
            found.append(Run(path, agent, task, "atif", int(row["calls"]), outcome))
    return found


def add_arguments(parser):
    parser.add_argument("data", type=Path, help="the folder with corpus/, loops/, scenarios/ and labelled/")
    default = Path.home() / ".cache/stallwatch-corpus"
    parser.add_argument("--unpacked", type=Path, default=default, help="where the corpus is, or is to be, unpacked")
