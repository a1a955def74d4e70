from datetime import timedelta
from html.parser import HTMLParser

import pytest

from stallwatch.batch.attribution.replayed import Replayed
from stallwatch.batch.compare import compare
from stallwatch.batch.runs.selection import Selection
from stallwatch.dashboards.reports.comparison import comparison_page
from stallwatch.dashboards.reports.group import group_page
from stallwatch.dashboards.reports.pages import as_served
from stallwatch.dashboards.reports.session import session_page
from stallwatch.monitor.errors import UserError
from tests.support.habits import START, runs_of, stories, story

MARKUP = '<script src="http://example.com/a.js">$x$</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.anchors, self.jumps = [], set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href")) and value[0] != "#"]
        self.links = [link for link in self.links if link != "data:,"]  # the empty icon
        self.anchors += [value for name, value in attributes if name == "id"]
        self.jumps |= {value[1:] for name, value in attributes if name == "href" and value[0] == "#"}

    def handle_data(self, text):
        if self.tags[-1:] != ["style"]:
            self.text += text


def test_reports_hold_every_post_mortem_load_nothing_and_keep_text_as_text():
    stuck = story(MARKUP, "read " + "loop " * 5, config=MARKUP, task=MARKUP)
    runs = runs_of([stuck, story("helper", "loop " * 5, parent=MARKUP), story("idle", ""), *stories("careful", 5)])
    replays = {MARKUP: Replayed(session=MARKUP, replays=240, verdict="Step 1 lowered the chance.")}
    for page in map(Page, (group_page(MARKUP, runs, replays), session_page(runs[0], replays, runs[1:2]))):
        assert "svg" in page.tags and "script" not in page.tags and page.links == []
        assert MARKUP in page.text and "From 240 replays: Step 1 lowered the chance." in page.text
        assert page.text.count("It was still stuck") == 2


def test_every_link_leads_somewhere_and_no_coded_name_is_left_unexplained():
    stuck = story("a b/c", "read " + "loop " * 6, outcome="fail", config="careful", task="t")
    runs = runs_of([stuck, *stories("careful", 6, passes=6), *stories("hasty", 6, passes=0)])
    console = "https://example.org/agents"
    own = Page(session_page(runs[0], {}, console=console))
    group = Page(group_page("All", runs, {}, console))
    compared = Page(comparison_page("Both", compare(runs[:7], runs[7:]), console=console))
    for page in (own, group, compared):
        assert page.jumps and page.jumps <= set(page.anchors) and len(set(page.anchors)) == len(page.anchors)
        assert page.links and all(link.startswith(f"{console}/") for link in page.links)
        assert "Duplicate step" in page.text and "duplicate_step" not in page.text
        assert page.text.count("PB") == page.text.count("score (PB)") and "apart from whether it succeeded" in page.text
    assert "step-5" in own.jumps
    for page in (own, group):
        assert f"{console}/sessions/a%20b%2Fc?step=5#step-5" in page.links


def test_the_console_that_serves_a_report_gets_its_links_but_leaves_a_log_s_text_alone():
    decoy = 'href="http://old/x" data-theme="auto"'
    [run] = runs_of([story("s", "loop " * 5, task=decoy)])
    served = as_served(session_page(run, {}, console="http://old"), "/agents", "dark")
    assert '<html lang="en" data-theme="dark"' in served and decoy in Page(served).text
    assert {link.partition("?")[0] for link in Page(served).links} == {"/agents/reports", "/agents/sessions/s"}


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
