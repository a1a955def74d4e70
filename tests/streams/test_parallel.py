"""Many logs are read on all cores, and give what they would on one."""

import os
from functools import partial

import pytest

from stallwatch.batch.runs.run import TracingScan, traced
from stallwatch.streams.logs import files
from stallwatch.streams.logs.manifest import Manifest
from tests.support.engine import IDLE, INTAKE, NOW
from tests.support.transcript import healthy, stuck


def where_read(events):
    list(events)
    return os.getpid()


@pytest.fixture
def logs_on(tmp_path, monkeypatch):
    stuck().write(tmp_path / "a.jsonl")
    healthy("stuck-1", agent="a1").write(tmp_path / "child.jsonl")
    with healthy().write(tmp_path / "damaged.jsonl").open("a") as damaged:
        damaged.write("{oops\n")
    (tmp_path / "notes.txt").write_text("No log.")
    monkeypatch.setattr(files, "BYTES_FOR_A_PROCESS", 1)

    def logs(cores, say=print):
        monkeypatch.setattr(files, "cores", lambda: cores)
        return files.Logs([tmp_path], INTAKE, Manifest(None), say)

    return logs


def test_other_processes_do_the_reading(logs_on):
    assert os.getpid() not in logs_on(2).map(where_read)


def test_runs_and_messages_are_those_of_one_process(logs_on):
    found = {}
    for cores in (1, 2):
        said, scanning = [], TracingScan(IDLE)
        logs = logs_on(cores, said.append)
        for part in logs.map(partial(traced, idle=IDLE, now=NOW.timestamp(), with_text=True)):
            scanning.join(part)
        found[cores] = scanning.runs(), said, logs.faulty
    runs, said, is_faulty = found[2]
    assert found[2] == found[1]
    assert [run.was_stuck for run in runs] == [True, False, False]
    assert is_faulty and "damaged.jsonl" in said[0] and "passed over 1 of 4" in said[1]
