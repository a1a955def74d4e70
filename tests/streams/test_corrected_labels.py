"""A corrected or cleared label gives what the final label alone would have given."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.batch.jobs.post_mortems import post_mortem
from stallwatch.dashboards.reports.scheduled import HtmlReporter
from stallwatch.monitor.risk.calibration import shipped
from stallwatch.streams.learning import catch_up
from stallwatch.streams.store.review_queue import review_queue
from tests.support.engine import INTAKE, Agent, events_in, records_of
from tests.support.monitor import Monitor
from tests.support.transcript import LONG_AGO, stuck

_ids = itertools.count()


def label(value, session="story", target="stuck", step=None):
    draft = {"v": 1, "id": f"label-{next(_ids)}", "session": session, "type": "label", "target": target}
    return INTAKE.admit(draft | {"label": value, "step": step}, LONG_AGO)


def two_loops():
    """Its first alert is at step 4. Only if that is marked as wrong does the loop of mypy get one of its own."""
    agent = Agent()
    for command in ["pytest"] * 8 + ["mypy"] * 6:
        agent.fail(command, f"error in {command}")
    return agent.events


def with_labels(events, labels):
    """`labels` are by the step that they follow."""
    for number, event in enumerate(events, 1):
        yield event
        if number % 2 == 0 and number // 2 in labels:
            yield labels[number // 2]


@pytest.mark.parametrize("final", [True, None])
@pytest.mark.parametrize(("wrong_step", "final_step"), [(4, 4), (None, 4), (4, None), (None, None)])
def test_the_record_is_that_of_the_final_label_alone(monitor, final, wrong_step, final_step):
    last = label(final, step=final_step)
    events = list(with_labels(two_loops(), {5: label(False, step=wrong_step), 13: last}))
    monitor.ingest(events[:-3])
    assert [alert.label for alert in monitor.journal.record("story").alerts] == [False, None]
    monitor.ingest(events[-3:-2])
    monitor.pipeline.forget()
    monitor.ingest(events[-2:])
    [expected] = records_of(with_labels(two_loops(), {13: last}), monitor.now)
    assert [(alert.step, alert.resolved_step, alert.label) for alert in expected.alerts] == [(4, None, final)]
    assert monitor.journal.record("story") == expected
    assert monitor.paging() == ["story"]


@given(st.dictionaries(st.integers(4, 14), st.tuples(st.sampled_from([True, False, None]), st.sampled_from([4, None]))))
def test_any_labels_give_the_same_live_as_in_a_scan(tmp_path_factory, given_at):
    labels = {after: label(value, step=step) for after, (value, step) in given_at.items()}
    events = list(with_labels(two_loops(), labels))
    monitor = Monitor(tmp_path_factory.getbasetemp() / "labels.db")
    session = f"s{next(_ids)}"
    events = [event.model_copy(update={"session": session}) for event in events]
    for start in range(0, len(events), 5):
        monitor.ingest(events[start : start + 5])
    assert monitor.agrees_with_scan(events)
    if given_at:
        assert monitor.journal.record(session).alerts[0].label is given_at[max(given_at)][0]
    monitor.journal.database.close()


def test_correcting_one_alert_leaves_another_wrong(agent):
    for prompt in ("Fix the tests.", "Fix the types."):
        agent.hears(prompt)
        for _ in range(4):
            agent.fail("make")
    [record] = records_of([*agent.events, label(False), label(True, step=8)])
    assert [(alert.step, alert.label) for alert in record.alerts] == [(4, False), (8, True)]
    assert record.open_alerts == ["stuck"]


@pytest.mark.parametrize("final", [True, None])
def test_a_rule_s_stop_holds_again_and_the_post_mortem_tells_of_no_recovery(open_gateway, location, final):
    gateway = open_gateway(location, control="enforce")
    agent = gateway.agent()
    assert agent.steps(11)[11] == "stop"
    about = {"session": "hooked", "target": "stuck", "step": 4}
    gateway.http.post("/v1/labels", json=about | {"label": False}).raise_for_status()
    assert agent.step() is None
    assert gateway.http.post("/v1/labels", json=about | {"label": final}).json() == {"label": final}
    assert agent.step() == "stop"
    assert "the alert stayed open" in post_mortem(gateway.journal, HtmlReporter(), "hooked")[0].summary["text"]


def test_the_ladder_goes_on_after_a_correction(open_gateway):
    gateway = open_gateway(control="enforce")
    agent = gateway.agent()
    agent.steps(4)
    about = {"session": "hooked", "target": "stuck", "step": 4}
    gateway.http.post("/v1/labels", json=about | {"label": False})
    for _ in range(5):  # another loop, whose alert and nudge the correction takes away
        agent.before("mypy")
        agent.fails("error: bad type")
    assert [action for action, _ in gateway.trail()] == ["nudge", "nudge"]
    gateway.http.post("/v1/labels", json=about | {"label": True})
    assert "stop" in agent.steps(12).values()


def test_a_label_must_be_given_even_if_it_is_null(open_gateway):
    gateway = open_gateway()
    gateway.agent()
    assert gateway.http.post("/v1/labels", json={"session": "hooked", "target": "stuck"}).status_code == 400


def learnt(path, *last_labels):
    """The journal after nine sessions that are marked as wrong, and a tenth that gets these labels."""
    monitor = Monitor(path)
    for number in range(10):
        monitor.ingest(events_in(stuck(f"s{number}").bytes()))
    for event in [*(label(False, f"s{number}") for number in range(9)), *last_labels]:
        monitor.ingest([event])
        monitor.pass_time(1)
        catch_up(monitor.journal)
    monitor.pass_time(4000)
    status = monitor.journal.calibrations.status()
    model = monitor.journal.calibrations.get(status.version).models["stuck"]
    asked = [question.summary.session for question in review_queue(monitor.journal, 99) if question.target == "stuck"]
    monitor.journal.database.close()
    return model, status.targets["stuck"].received, asked


def test_the_calibration_unlearns_a_corrected_label(tmp_path):
    step = records_of(events_in(stuck("s9").bytes()))[0].alerts[0].step
    alone = learnt(tmp_path / "alone.db", label(False, "s9"))
    assert alone[0] != shipped().models["stuck"]
    assert learnt(tmp_path / "same.db", label(True, "s9"), label(False, "s9")) == alone
    assert learnt(tmp_path / "step.db", label(True, "s9", step=step), label(False, "s9")) == alone


def test_the_calibration_unlearns_a_cleared_label_and_asks_again(tmp_path):
    cleared = learnt(tmp_path / "cleared.db", label(False, "s9"), label(None, "s9"))
    assert cleared == (shipped().models["stuck"], 9, ["s9"])


def test_the_command_clears_a_label(cli):
    (folder := cli.home / "data").mkdir()
    cli.variables["STALLWATCH_DATA"] = str(folder)
    monitor = Monitor(folder / "journal.db")
    monitor.ingest(events_in(stuck("s1").bytes()))
    monitor.journal.database.close()
    before = json.loads(cli.ok("show", "s1", "--json"))["alerts"]
    cli.ok("label", "s1", "wrong")
    assert "Cleared" in cli("label", "s1", "clear").stderr
    assert json.loads(cli.ok("show", "s1", "--json"))["alerts"] == before
