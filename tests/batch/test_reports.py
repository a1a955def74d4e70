from datetime import timedelta
from html.parser import HTMLParser

import pytest

from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.runs.selection import Selection
from stallwatch.dashboards.reports.group import group_page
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
