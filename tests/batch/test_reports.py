from datetime import timedelta
from html.parser import HTMLParser

import pytest

from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.runs.selection import Selection
from stallwatch.dashboards.reports.group import group_page
from stallwatch.dashboards.reports.postmortem import post_mortems
from stallwatch.dashboards.reports.session import session_page
from stallwatch.monitor.errors import UserError
from tests.support.habits import START, runs_of, stories, story

MARKUP = '<script src="http://example.com/a.js">$x$</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href")) and value[0] != "#"]

    def handle_data(self, text):
        self.text += text


def test_a_post_mortem_says_when_it_began_what_it_cost_and_what_ended_it():
    [run] = runs_of([story("s", "read read loop loop loop loop loop loop", outcome="fail")])
    [episode] = post_mortems(run)
    assert (episode.first_step, episode.alert_step, episode.last_step) == (3, 6, 8)
    assert "step 2 (`cat src/part1.py`)" in episode.began
    assert episode.cost == "6 of 8 steps, 15 seconds, 660 tokens, $0.060, which is 75% of the session's cost."
    assert episode.ended == "It was still stuck when the session ended (done) after step 8. The task failed."


def test_a_post_mortem_tells_an_agent_that_got_out_from_a_person_who_stepped_in():
    helped = story("helped", "loop " * 5)
    helped[-1] |= {"type": "message", "role": "user", "text": "The rule is in the other Makefile."}
    alone, helped = runs_of([story("alone", "loop " * 5 + "edit test " * 6), helped])
    assert post_mortems(alone)[0].ended.startswith("The agent got out of it")
    assert post_mortems(helped)[0].ended == "A person stepped in after step 5."


def test_reports_hold_every_post_mortem_load_nothing_and_keep_text_as_text():
    stuck = story(MARKUP, "read " + "loop " * 5, config=MARKUP, task=MARKUP)
    runs = runs_of([stuck, story("helper", "loop " * 5, parent=MARKUP), story("idle", ""), *stories("careful", 5)])
    replays = {MARKUP: Replayed(session=MARKUP, replays=240, verdict="Step 1 lowered the chance.")}
    for page in map(Page, (group_page(MARKUP, runs, replays), session_page(runs[0], replays, runs[1:2]))):
        assert "svg" in page.tags and "script" not in page.tags and page.links == []
        assert MARKUP in page.text and "From 240 replays: Step 1 lowered the chance." in page.text
        assert page.text.count("It was still stuck") == 2


def test_sessions_without_steps_have_reports_too():
    runs = runs_of([story("a", ""), story("b", "")])
    assert "2 runs" in group_page("All", runs, {})
    assert "Session a" in session_page(runs[0], {})


@pytest.mark.parametrize(
    ("selection", "numbers"),
    [
        ("", [0, 1, 2]),
        ("config=care*, outcome=pass", [0]),
        ("since=150m", [1, 2]),
        ("since=2026-01-05,until=2026-01-05T02:00+01:00", [0]),
        ("tag.project=shop", []),
    ],
)
def test_selections(selection, numbers):
    selected = Selection(selection, START + timedelta(hours=3))
    assert [n for n, run in enumerate(runs_of(stories("careful", 3, passes=1))) if selected(run.record)] == numbers


@pytest.mark.parametrize("selection", ["prod", "colour=red", "since=yesterday", "outcome=good"])
def test_a_wrong_selection_is_refused(selection):
    with pytest.raises(UserError, match=selection.rpartition("=")[2]):
        Selection(selection, START)
