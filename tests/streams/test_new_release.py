"""A store meets the calibration of a later release."""

import gzip
from pathlib import Path

import pytest

from stallwatch.monitor.risk.calibration import Logistic, StuckWeights, shipped
from stallwatch.streams.store import calibrations
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.training import TargetChange, Turn
from tests.support.engine import events_in
from tests.support.monitor import Monitor
from tests.support.transcript import stuck

LATER = shipped().model_copy(update={"origin": "later", "stuck_weights": StuckWeights(by_trait={"same failure": 0.2})})


@pytest.fixture
def monitor(location):
    yield (monitor := Monitor(location))
    monitor.journal.database.close()


def upgrade(journal, monkeypatch, to=LATER):
    monkeypatch.setattr(calibrations, "shipped", lambda: to)
    journal.calibrations.keep_shipped()
    return journal.calibrations.get(journal.calibrations.status().version)


def test_new_sessions_take_it_and_an_old_one_is_rebuilt_with_its_own(monitor, monkeypatch):
    old = events_in(stuck("old").loop(2).bytes())
    monitor.ingest(old[:-2])
    upgrade(monitor.journal, monkeypatch, LATER.model_copy(update={"stuck_weights": weights_of_all(0.2)}))
    monitor.pipeline.forget()
    monitor.ingest(old[-2:] + events_in(stuck("new").bytes()))
    assert monitor.agrees_with_scan(old)
    assert len(monitor.journal.record("old").alerts) == 1
    assert (monitor.journal.record("new").calibration, monitor.journal.record("new").alerts) == (2, [])


def weights_of_all(weight):
    return StuckWeights(by_trait=dict.fromkeys(shipped().stuck_weights.by_trait, weight))


def test_it_is_published_once_though_both_releases_run(monitor, monkeypatch):
    versions = [upgrade(monitor.journal, monkeypatch, to).version for to in (LATER, shipped(), LATER)]
    assert versions == [2, 2, 2]


def test_what_labels_have_taught_is_kept(monitor, monkeypatch):
    own_model = Logistic(weights={"bias": 3}, through=10)
    own_weights = StuckWeights(by_trait={"call:1f": 0.4}, through=20)
    taught = {"version": 2, "models": shipped().models | {"dead_step": own_model}, "stuck_weights": own_weights}
    change = TargetChange("dead_step", set(), calibration=shipped().model_copy(update=taught))
    assert monitor.journal.training.finish(Turn(0, [], 1, 1, False, {}), [change], 2, {})
    in_use = upgrade(monitor.journal, monkeypatch)
    assert (in_use.version, in_use.origin) == (3, "later")
    assert (in_use.models["dead_step"], in_use.stuck_weights) == (own_model, own_weights)


def test_after_a_rollback_it_waits_for_the_resume(monitor, monkeypatch):
    monitor.journal.calibrations.roll_back(1)
    assert upgrade(monitor.journal, monkeypatch).version == 1
    monitor.journal.calibrations.release()
    assert monitor.journal.calibrations.status().version == 2


def test_the_calibrations_of_the_first_release_open_and_stay_as_they_were(tmp_path):
    packed = Path(__file__).parents[1] / "released/0.1/journal.db.gz"
    (tmp_path / "journal.db").write_bytes(gzip.decompress(packed.read_bytes()))
    journal = Journal(tmp_path / "journal.db")
    version = journal.calibrations.status().version
    before = journal.calibrations.get(version)
    assert (before.origin, before.stuck_weights.by_trait) == ("", {})
    journal.calibrations.keep_shipped()
    journal.calibrations.get.cache_clear()
    assert journal.calibrations.get(version) == before
    assert journal.calibrations.get(journal.calibrations.status().version).origin == shipped().origin != ""
    journal.database.close()
