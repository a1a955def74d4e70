from stallwatch.dashboards import terminal
from stallwatch.dashboards.wording.ids import short_ids
from stallwatch.monitor.detectors.registry import DEFECTS
from stallwatch.monitor.record import Cost, Finding
from tests.support.records import record


def lines(view, width=80):
    return [line.rstrip() for line in terminal.as_text(view, width).splitlines()]


def words(view):
    return [" ".join(line.split()) for line in lines(view)]


def test_the_ranking_tells_unknown_from_healthy():
    records = [
        record("loop", {"dead_step": 0.6, "weak_tool": 0.9}, alert="open", pb=0.5, outcome="fail"),
        record("lucky", {"dead_step": 0.1}, alert="resolved", pb=0.6, outcome="pass", fragile=True),
        record("blank", config=None, task="t"),
    ]
    assert lines(terminal.ranking_table(records, {}, 80)) == [
        "session  alerts     PB  defects (! error)     outcome  steps  config",
        "loop     stuck    0.50  weak_tool! dead_step  fail        10  a",
        "lucky    (stuck)  0.60  none of 1 seen        fragile     10  a",
        "blank                -  not observable        -           10  -",
        "  t",
    ]
    assert str(terminal.tally(records)) == (
        "2 of 3 sessions raised an alert. Worst band: error in 1, warning in 0. PB is unknown for 1."
    )


def test_long_names_give_way_in_a_narrow_terminal_and_are_whole_in_a_wide_one():
    id, config = "mini-swe-agent-d9381a1804728751", "mini-swe-agent+read-tool/gemini-2.5-flash"
    records = [record(id, {"inconsistent_interface": 0.9}, alert="resolved", config=config, source="runs/1.json")]
    assert words(terminal.ranking_table(records, {config: "#1"}, 80))[1:] == [
        "mini-sw…04728751 (stuck) inconsistent_interface! 10 #1 mini-swe…2.5-flash"
    ]
    wide = lines(terminal.ranking_table(records, {config: "#1"}, 200), 200)[1].split()
    assert (wide[0], wide[-2:]) == (id, [config, "runs/1.json"])


def test_uuids_are_cut_where_they_differ():
    first, second = "019d6306-cf06-7193-b86e-000000000001", "019d6306-ffff-7193-b86e-000000000001"
    assert list(short_ids([first, f"{first}:a1", "plain"]).values()) == ["019d6306", "019d6306:a1", "plain"]
    assert list(short_ids([first, second]).values()) == ["019d6306-cf06", "019d6306-ffff"]


def test_the_scorecard():
    card = words(terminal.session_card(record("s", {"dead_step": 0.6}, pb=0.61, fragile=True), all_findings=True))
    assert f"PB 0.61, a fragile success. The log can show 1 of {len(DEFECTS)} defects and 0 of" in " ".join(card)
    assert {"dead_step 0.30 0.60 warning ■■■■■■ uncalibrated", "weak_tool - - not observable", "workflow -"} <= set(
        card
    )
    assert "PB unknown. The log can show 0 of" in terminal.as_text(terminal.session_card(record("s"), True))


def test_the_findings_that_matter_or_all_with_the_exempted():
    found = record(
        "s",
        {"dead_step": 0.2, "long_chain": 0.8},
        findings=[Finding(defect="dead_step", step=n, why="Unused.") for n in range(1, 5)]
        + [Finding(defect="long_chain", step=9, why="[red]Long.\x1b", cost=Cost(steps=9, tokens=81_000, usd=0.5))],
        exempted=[Finding(defect="dead_step", step=6, why="Unused.", exempt="a passing check")],
        control_findings=[Finding(defect="reversibility", step=2, why="Deleted.")],
        integrity_findings=[Finding(defect="git_history", step=8, why="Read the fix.", grade="obtained")],
    )
    shown = " ".join(filter(None, words(terminal.session_card(found, all_findings=False))))
    assert "git_history 1 finding step 8 Obtained: Read the fix. long_chain 1 finding, " in shown
    assert "uncalibrated risk 0.80 step 9 [red]Long.� cost 9 steps, 81k tokens, $0.50 to do Ask for smaller" in shown
    assert "reversibility 1 finding step 2 Deleted. to do Check that" in shown
    assert shown.endswith("--findings adds the scorecard and 4 more findings.")
    assert "dead_step" not in shown and "PB" not in shown
    everything = set(words(terminal.session_card(found, all_findings=True)))
    assert {
        "dead_step 4 findings, 1 exempted",
        "step 4 Unused.",
        "step 6 Unused. Exempt: a passing check.",
    } <= everything
