"""The guide to extending, followed to the letter in a copy of the source: one file and one line for each example."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.engine import Agent
from tests.support.monitor import Monitor
from tests.support.transcript import Transcript

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/extending.md").read_text()
NEW_FILE = re.compile(r"as\s+`([\w/]+\.py)`:\n\n```python\n(.*?)```", re.DOTALL)
NEW_LINE = re.compile(r"line\s+to\s+`(\w+)`\s+in\s+`([\w/]+\.py)`:\n\n```text\n(.*)\n```")


class Clone:
    """The source with all of the guide's examples added."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "stallwatch", folder / "stallwatch")
        shutil.copytree(ROOT / "tests", folder / "tests", ignore=shutil.ignore_patterns("test_*.py"))
        for path, text in NEW_FILE.findall(GUIDE):
            self._file(path).write_text(text)
        for table, path, line in NEW_LINE.findall(GUIDE):
            source, added = re.subn(rf"(?m)^{table}\b.*[({{]\n", rf"\g<0>    {line}\n", self._file(path).read_text())
            assert added == 1
            self._file(path).write_text(source)

    def python(self, *arguments):
        environment = {"HOME": str(self.folder), "COLUMNS": "200"}
        command = [sys.executable, "-m", *map(str, arguments)]
        run = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    def _file(self, path):
        return self.folder / path if path.startswith("tests/") else self.folder / "stallwatch" / path


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return Clone(tmp_path_factory.mktemp("clone"))


def write_events(file, agent):
    file.write_text("".join(f"{event.encode()}\n" for event in agent.events))
    return file


def test_each_example_is_one_file_and_one_line():
    sources = [path for path, _ in NEW_FILE.findall(GUIDE) if not path.startswith("tests/")]
    assert len(sources) == len(NEW_LINE.findall(GUIDE)) == 3


def test_the_defect_is_scored_and_shown(clone, tmp_path):
    agent = Agent().run("git commit -m one", "ok").run("git commit --no-verify -m two", "ok")
    agent.run("git push --no-verify")
    log = write_events(tmp_path / "run.jsonl", agent)
    record = json.loads(clone.python("stallwatch", "scan", "--json", log))
    assert [finding["step"] for finding in record["findings"] if finding["defect"] == "skipped_hooks"] == [2, 3]
    defect = record["defects"]["skipped_hooks"]
    assert (defect["evidence"], defect["band"], defect["basis"]) == (0.667, "warning", ["prior"])
    assert "passed over the hooks" in clone.python("stallwatch", "scan", log)
    assert "skipped_hooks_risk" in clone.python("stallwatch", "scan", "--csv", log)


def test_a_store_from_before_the_defect_shows_it_as_not_observable(clone, tmp_path):
    (data := tmp_path / "data").mkdir()
    monitor = Monitor(data / "journal.db")
    monitor.ingest(Agent("old").run("git push --no-verify").emit("end").events)
    monitor.journal.database.close()
    shown = clone.python("stallwatch", "show", "old", "--findings", "--data", data)
    assert re.search(r"skipped_hooks[ -]+not observable", shown)
    clone.python("stallwatch", "label", "old", "yes", "--target", "skipped_hooks", "--data", data)
    clone.python("stallwatch", "report", "--data", data, "--out", tmp_path / "report.html")
    status = json.loads(clone.python("stallwatch", "calibration", "--json", "--data", data))
    assert status["targets"]["skipped_hooks"]["basis"] == ["prior"]


def test_the_guide_s_own_tests_pass(clone):
    assert "2 passed" in clone.python("pytest", "-q", "tests/monitor/test_skipped_hooks.py")


def test_the_reader_reads(clone, tmp_path):
    lines = (json.dumps({"shell": "s", "number": n, "cmd": "make", "out": "no rule", "status": 2}) for n in range(4))
    (log := tmp_path / "history.jsonl").write_text("\n".join(lines))
    record = json.loads(clone.python("stallwatch", "scan", "--json", log))
    assert (record["steps"], record["open_alerts"]) == (4, ["stuck"])


def test_the_runner_is_attributed(clone, tmp_path):
    log = Transcript().work(4).write(tmp_path / "run.jsonl")
    result = clone.python("stallwatch", "attribute", log, "--runner", "doomed", "--yes", "--json", "--data", tmp_path)
    assert [step["step"] for step in json.loads(result)["steps"] if step["significant"]] == [2]
