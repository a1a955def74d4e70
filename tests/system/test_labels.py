"""Labels in, calibrations out, through the commands and the API."""

import csv
import io
import json

import pytest

from stallwatch.monitor.risk.calibration import shipped
from stallwatch.streams.learning import Trainer, catch_up
from stallwatch.streams.store.journal import Journal
from stallwatch.streams.store.review_queue import AUDITED, review_queue
from tests.support.engine import events_in
from tests.support.monitor import Monitor
from tests.support.product import eventually, only_sentence
from tests.support.transcript import healthy, stuck


def told(id, *facts):
    drafts = ({"v": 1, "id": f"{id}-{sorted(fact.items())}", "session": id, **fact} for fact in facts)
    return events_in("\n".join(map(json.dumps, drafts)).encode())


def wrong_alerts(count, first=0):
    for id in (f"s{number}" for number in range(first, first + count)):
        yield from events_in(stuck(id).bytes()) + told(id, {"type": "label", "target": "stuck", "label": False})


@pytest.fixture
def monitor(location):
    yield (monitor := Monitor(location))
    monitor.journal.database.close()


@pytest.fixture
def store(cli):
    """The embedded store that `cli` uses, with ended sessions: 20 stuck ones, and 60 others."""
    (folder := cli.home / "data").mkdir()
    cli.variables["STALLWATCH_DATA"] = str(folder)
    monitor = Monitor(folder / "journal.db")
    logs = [*(stuck(f"s{n}") for n in range(20)), *(healthy(f"h{n}") for n in range(59)), healthy("=h")]
    monitor.ingest([event for log in logs for event in events_in(log.bytes())])
    monitor.pass_time(4000)
    yield monitor.journal
    monitor.journal.database.close()


def test_a_session_keeps_its_version_and_a_new_one_takes_the_newest(monitor):
    monitor.ingest(list(wrong_alerts(10)))
    before = monitor.journal.record("s0")
    catch_up(monitor.journal)
    monitor.pipeline.forget()
    monitor.ingest(events_in(stuck("later").bytes()) + told("s0", {"type": "outcome", "outcome": "pass"}))
    old, new = monitor.journal.record("s0"), monitor.journal.record("later")
    assert (old.calibration, old.stuck, new.calibration) == (1, before.stuck, 2)
    assert (len(old.alerts), new.alerts) == (1, [])
    assert new.stuck.risk < old.stuck.risk
    assert (new.stuck.labels, new.stuck.basis) == (old.stuck.labels + 10, ("model", "people"))


def test_how_the_labels_are_cut_into_turns_makes_no_difference(monitor, tmp_path):
    other = Monitor(tmp_path / "other.db")
    other.ingest(list(wrong_alerts(21)))
    catch_up(other.journal)
    monitor.ingest([event for event in wrong_alerts(21) if event.type != "label"])  # all begin with one version
    for first in range(0, 21, 3):
        monitor.ingest(list(wrong_alerts(3, first)))
        catch_up(monitor.journal)
    assert monitor.journal.calibrations.status().version == 3
    assert monitor.journal.calibrations.get(3) == other.journal.calibrations.get(3)
    other.journal.database.close()


def test_a_learner_that_lasts_takes_up_the_turns_of_another(monitor, tmp_path):
    other = Monitor(tmp_path / "other.db")
    other.ingest(list(wrong_alerts(20)))
    catch_up(other.journal)
    lasting = Trainer(monitor.journal)
    for first, trainer in ((0, lasting), (5, lasting), (10, Trainer(monitor.journal)), (15, lasting)):
        monitor.ingest(list(wrong_alerts(5, first)))
        trainer.take_turn()
    ours, theirs = (journal.calibrations.status().targets["stuck"] for journal in (monitor.journal, other.journal))
    assert (ours.received, ours.labels, ours.quality.labels) == (20, theirs.labels, 20)
    other.journal.database.close()


def test_of_two_learners_at_once_one_counts(monitor, location, monkeypatch):
    monitor.ingest(list(wrong_alerts(10)))
    slow = Journal(location)
    events = slow.events
    monkeypatch.setattr(slow, "events", lambda *args, **kw: (catch_up(monitor.journal), events(*args, **kw))[1])
    Trainer(slow).take_turn()
    status = slow.calibrations.status()
    assert (status.version, status.targets["stuck"].received, status.waiting) == (2, 10, 0)
    slow.database.close()


def test_a_late_outcome_is_learnt_and_a_correction_replaces_it(monitor):
    monitor.ingest(events_in(healthy("h").bytes()))
    monitor.pass_time(4000)
    briers = []
    for outcome in ("pass", "fail"):
        monitor.ingest(told("h", {"type": "outcome", "outcome": outcome}))
        catch_up(monitor.journal)
        failure = monitor.journal.calibrations.status().targets["failure"]
        briers.append((failure.received, failure.quality.brier))
    risk = monitor.journal.record("h").forecast
    assert briers == [(1, pytest.approx(risk**2, abs=0.01)), (1, pytest.approx((1 - risk) ** 2, abs=0.01))]


def test_the_queue_has_all_that_alerted_and_a_share_of_the_rest(store):
    asked = {q.summary.session: q.chance for q in review_queue(store, 10_000) if q.target == "stuck"}
    quiet = [chance for id, chance in asked.items() if not id.startswith("s")]
    assert [asked[f"s{n}"] for n in range(20)] == [1] * 20
    assert set(quiet) == {AUDITED}
    assert len(quiet) < 9


def test_from_the_queue_to_a_new_version_and_back(cli, store):
    rows = csv.DictReader(io.StringIO(cli.ok("calibration", "queue", "--limit", 999)))
    rows = [row | {"label": "No"} for row in rows if row["target"] == "stuck"]
    with (file := cli.home / "labels.csv").open("w", encoding="utf-8-sig", newline="") as text:
        writer = csv.DictWriter(text, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"chance": row["chance"].replace(".", ",")} for row in rows)
    for _ in range(2):
        assert f"Labels: {len(rows)}." in cli("calibration", "import", file).stderr
    assert not [question for question in review_queue(store, 999) if question.target == "stuck"]
    status = cli.lines("calibration", "--json")[0]
    assert (status["version"], status["targets"]["stuck"]["quality"]["labels"]) == (3, len(rows))
    assert f"on the last {len(rows)} labels" in cli.ok("calibration")

    cli.ok("calibration", "rollback", 1)
    assert (store.calibrations.status().version, store.calibrations.status().held) == (1, True)
    assert "no version 9" in only_sentence(cli("calibration", "rollback", 9))
    cli.ok("calibration", "resume")
    assert not store.calibrations.status().held


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nobody,stuck,yes", "line 3: there is no session 'nobody'."),
        ("s1,stuck,perhaps", "line 3: the label is 'perhaps'"),
        ("s1,speed,yes", "line 3: The target must be"),
        ("'=h,stuck,yes", "line 3: an earlier line says otherwise"),
    ],
)
def test_a_sheet_with_a_wrong_line_stores_nothing(cli, store, line, cause):
    (file := cli.home / "labels.csv").write_text(f"session,target,label\n=h,stuck,no\n{line}\n")
    assert cause in only_sentence(cli("calibration", "import", file))
    assert store.calibrations.status().waiting == store.calibrations.status().targets["stuck"].received == 0


def test_without_a_store_it_shows_the_shipped_calibration(cli):
    assert cli.lines("calibration", "--json")[0]["targets"]["failure"]["labels"] == shipped().models["failure"].labels


@pytest.mark.parametrize("cluster", [False, True])
def test_a_running_monitor_learns_from_the_api_and_uses_it(start, request, cluster):
    if cluster:
        kafka, database = request.getfixturevalue("kafka"), request.getfixturevalue("postgres").new_database()
        common = ("--kafka", kafka.address, "--database", database, "--topic-prefix", "learning-")
        gateway = start("gateway", *common)
        start("worker", *common)
    else:
        gateway = start("watch")
    for id in (f"s{number}" for number in range(10)):
        gateway.post([event.model_dump(mode="json") for event in events_in(stuck(id).bytes())]).raise_for_status()
        eventually(lambda id=id: gateway.record(id)["steps"] == 8)
        gateway.http.post("/v1/labels", json={"session": id, "target": "stuck", "label": False}).raise_for_status()
    eventually(lambda: gateway.metric("stallwatch_calibration_version") == 2)
    assert gateway.metric("stallwatch_calibration_labels") == 10
    assert gateway.metric("stallwatch_calibration_brier") > 0
    gateway.post([event.model_dump(mode="json") for event in events_in(stuck("later").bytes())])
    assert eventually(lambda: gateway.record("later"))["calibration"] == 2
