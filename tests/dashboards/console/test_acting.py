"""Steering, labelling and reviewing."""

import html
import re

import pytest

from stallwatch.dashboards.wording.calibration import assessment
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.findings import shown_by_default
from stallwatch.monitor.learning.examples import TrainingExample
from stallwatch.monitor.risk.calibration import Logistic, shipped
from stallwatch.monitor.risk.quality import Bin, Quality
from stallwatch.streams.store import review_queue
from stallwatch.streams.store.calibrations import Target
from stallwatch.streams.store.tokens import issue
from tests.dashboards.console.test_pages import looping
from tests.support.engine import Agent


def steered(name, parent=None):
    return Agent(name, parent).emit("session", obeys=["nudge", "pause", "resume", "stop"]).hears("Go.").works(1)


def answer(console, session, target, label, **more):
    form = {"target": target, "label": label, **more}
    assert console.http.post("/label", params={"session": session}, data=form).status_code == 200


def pressed(page):
    found = re.findall(
        r'"group"\s*aria-label="([^"]*)">(?:(?!</form>).)*?value="(\w+)" aria-pressed="true"', page, re.DOTALL
    )
    return set(found)


def test_a_halt_shows_on_its_session_and_on_the_sub_agents_that_it_holds(console):
    console.tell(steered("paused"), steered("held", "paused"), steered("stopped"), steered("free"))
    for session, action in {"paused": "pause", "stopped": "stop"}.items():
        console.http.post("/control", params={"session": session}, data={"action": action})
    assert sorted(console.listed(state="paused")) == ["held", "paused"]
    assert (console.listed(state="running"), console.listed(state="stopped")) == (["free"], ["stopped"])
    assert "Running 1 0 waiting, 1 paused, 1 stopping" in console.words("/")
    assert "It is paused with its parent" in console.words("/sessions/held")
    [stop] = console.journal.record("stopped").signals
    console.tell(steered("stopped").emit("receipt", signal=stop.id, state="delivered"))
    assert "Go. stopped" in console.words("/", state="stopped")


def test_a_login_gets_only_the_buttons_that_it_may_use(embedded):
    embedded.tell(looping(steered("s")), looping(Agent("over")).emit("end"))
    for scopes, forms in {("read",): set(), ("read", "label"): {"label"}, ("read", "control"): {"control"}}.items():
        token = issue(embedded.journal.database, "-".join(scopes), scopes)
        headers = {"Authorization": f"Bearer {token}"}
        pages = "".join(embedded.http.get(path, headers=headers).text for path in ("/sessions/s", "/review"))
        assert set(re.findall(r'action="/(label|control)', pages)) == forms


def test_a_finding_that_is_marked_as_wrong_no_longer_stands_until_that_is_cleared(console):
    def standing():
        findings = shown_by_default(console.journal.record("s"))
        return [finding.step for finding in findings if finding.defect == "duplicate_step"]

    console.tell(looping(Agent("s"), 8))
    first, *rest = standing()
    answer(console, "s", "duplicate_step", "false", step=first)
    assert standing() == rest and "leaves out 1 finding marked as wrong" in console.words("/sessions/s")
    answer(console, "s", "duplicate_step", "false")
    assert standing() == [] and "duplicate step marked as wrong" in console.words("/sessions/s")
    answer(console, "s", "duplicate_step", "unsure")
    assert standing() == rest
    answer(console, "s", "duplicate_step", "clear", step=first)
    assert standing() == [first, *rest]
    assert console.agrees_with_scan(list(console.journal.events("s")))


def test_a_spot_check_shows_facts_for_every_question(embedded, monkeypatch):
    monkeypatch.setattr(review_queue, "AUDITED", 1)
    agent = Agent("s").emit("rule", name="system", text="Be good. " * 100).hears("Go.").uses_context(9000)
    agent.run("make", "one").run("cat a.py", "x = 1\n" * 400).works(12).run("make", "two").says("All done.")
    embedded.tell(agent.emit("end"))
    for target in DEFECTS:  # also those that this log cannot show
        answer(embedded, "s", target, "unsure", chance=0.05)
    pages = embedded.get("/review") + embedded.get("/review/answers")
    evidence = re.findall(r'<ul class="evidence">(.*?)</ul>', pages, re.DOTALL)
    assert len(evidence) == len(DEFECTS) + 1 and all("<li>" in facts for facts in evidence)
    assert "Ran make 2 times, with 2 different results. Steps 1 , 15" in embedded.words("/review")
    words = embedded.words("/review/answers")
    assert "Its last words: All done." in words and "largest results, about 600 tokens, and 13 steps followed" in words


def test_an_answer_leaves_the_queue_but_not_the_open_page_and_can_be_corrected(console):
    console.tell(looping(Agent("s")).emit("end"))
    address = html.unescape(re.search(r'data-address="([^"]*)"', console.get("/review"))[1])
    answer(console, "s", "stuck", "unsure")
    assert pressed(console.get(address)) == pressed(console.get("/review/answers")) == {("stuck", "unsure")}
    assert 'aria-label="stuck"' not in console.get("/review", opened=2**52)
    assert console.journal.record("s").alerts[0].label is None
    answer(console, "s", "stuck", "true")
    assert pressed(console.get("/review/answers")) == {("stuck", "true")}
    answer(console, "s", "stuck", "clear")
    assert 'aria-label="stuck"' in console.get("/review", opened=2**52)
    assert "No answers here." in console.words("/review/answers")


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "trustworthy"),
        ({"ece": 0.4, "bins": [Bin(0.8, 0.4, 23)]}, "too high"),
        ({"ece": 0.4, "bins": [Bin(0.1, 0.5, 23)]}, "too low"),
        ({"brier": 0.3}, "tells little"),
        ({"auroc": None}, "one-sided"),
        ({"drifting": True}, "changing"),
    ],
)
def test_each_risk_is_judged_in_words(changes, verdict):
    scores = {"labels": 23, "ece": 0.1, "ece_floor": 0.1, "brier": 0.1, "base_rate_brier": 0.25, "auroc": 0.9}
    quality = Quality(**scores | {"bins": [Bin(0.5, 0.5, 23)]} | changes)
    target = Target(labels=23, basis=("people",), received=23, quality=quality)
    in_use = shipped().model_copy(update={"models": {"dead_step": Logistic(weights={"bias": -9}, through=20)}})
    example = TrainingExample(target="dead_step", subject="", label=True, basis="people", rows=[{"bias": 1}], number=23)
    found = assessment("dead_step", target, in_use, [example])
    assert found.verdict == verdict and found.need == "It learns anew after 7 more labels."
    assert re.fullmatch(
        r"Your 23 labels have lowered the average risk of such sessions from \d+% to 0%\.", found.change
    )
