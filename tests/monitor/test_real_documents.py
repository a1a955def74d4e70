"""Other people's logs in the formats that are documents, against the counts that come with them."""

import csv

import pytest

from stallwatch.streams.logs.containers.openhands_folder import OpenHandsFolder
from tests.support.engine import events_in, records_of
from tests.support.runs import lines


@pytest.mark.parametrize("harness", ["mini-swe-agent", "swe-agent", "openhands"])
def test_every_sample_has_its_known_number_of_steps(data, harness):
    with (data / "samples/index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["path"].startswith(f"{harness}/")]
    assert rows
    for row in rows:
        path = data / "samples" / row["path"]
        log = lines(*OpenHandsFolder(path).new_records()) if path.is_dir() else path.read_bytes()
        first = records_of(events_in(log))[0]
        assert (first.harness, first.steps) == (harness, int(row["steps"])), path


def test_a_captured_run_has_the_tokens_that_its_model_reported(data):
    [record] = records_of(events_in((data / "captures/mini-swe-agent/log/run.traj.json").read_bytes()))
    assert (record.steps, record.tokens.input, record.tokens.output, record.tokens.cache_read) == (
        10,
        15_500,
        400,
        2000,
    )
