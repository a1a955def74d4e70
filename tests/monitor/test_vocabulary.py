"""One piece of work, in the tools of each harness whose own names and wrappers are many."""

import pytest

from benchmarks.scenarios.formats import FORMATS
from benchmarks.scenarios.story import Story
from stallwatch.batch.attribution.restoring.calls import calls_of
from stallwatch.batch.attribution.restoring.plans import Edits, Rerun, plan_of
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.client.logs.redaction import LineRedactor
from stallwatch.monitor.operations import interpret
from stallwatch.monitor.session import steps_of
from tests.support.engine import events_in

HARNESSES = ("cline", "cline-task", "copilot-cli", "cursor", "openclaw", "pi", "qwen-code")
SECRET = "q7Zx3KfW"
every_harness = pytest.mark.parametrize("harness", HARNESSES)


def begun(harness):
    story = Story("work", "", harness, "/srv/shop")
    story.turn("user", "Build it.")
    return story


def log_of(story):
    return FORMATS[story.harness][1](story).encode()


@every_harness
def test_its_steps_mean_the_same_and_its_edits_can_be_restored(harness):
    story = begun(harness)
    story.write("a.py", "x = 1", "y = 2")
    story.read("a.py")
    story.edit("a.py", "y = 2", "y = 3")
    story.edit("a.py", "not there", "z")
    story.search("y =")
    story.sh("touch b && pytest", "1 failed", code=1)
    events = events_in(log_of(story))

    steps = list(steps_of(events))
    assert [step.operation for step in steps] == ["edit", "read", "edit", "edit", "search", "edit"]
    assert {step.action.targets for step in steps[:4]} == {("/srv/shop/a.py",)}
    assert [bool(step.result.failure) for step in steps] == [False, False, False, True, False, True]

    *plans, last = [plan_of(call, story.cwd) for call in calls_of(Trajectory.of(events))]
    text = None
    for edit in (edit for plan in plans if isinstance(plan, Edits) for edit in plan.edits):
        text = edit.change(text)
    assert text == story.files["a.py"]
    assert isinstance(last, Rerun) and last.script == "touch b && pytest"


@every_harness
@pytest.mark.parametrize("act", ["write", "read", "edit", "print"])
def test_a_secret_that_only_its_call_reveals_is_replaced(harness, act):
    story = begun(harness)
    story.files[".env"] = f"MAPS={SECRET}\n"
    {
        "write": lambda: story.write(".env", f"MAPS={SECRET}"),
        "read": lambda: story.read(".env"),
        "edit": lambda: story.edit(".env", "MAPS", "TILES"),
        "print": lambda: story.sh("gh auth token", SECRET),
    }[act]()
    log = log_of(story)
    assert SECRET.encode() in log
    assert SECRET not in "".join(event.encode() for event in events_in(log))
    if harness not in ("cline-task", "cursor"):  # no hook sends those logs
        redactor = LineRedactor("key", {})
        lines = [log] if harness == "cline" else log.splitlines()
        assert SECRET.encode() not in b"".join(clean for line in lines for clean in redactor.redacted(line))


def test_cline_inserts_before_a_line_and_replaces_block_by_block():
    blocks = "".join(f"------- SEARCH\n{old}\n=======\n{old * 2}\n+++++++ REPLACE\n" for old in "ab")
    story = begun("cline")
    story.tool("editor", {"path": "a.py", "insert_line": 2, "new_text": "x"})
    story.tool("replace_in_file", {"path": "a.py", "diff": blocks})
    text = "a\nb\n"
    for call in calls_of(Trajectory.of(events_in(log_of(story)))):
        for edit in plan_of(call, story.cwd).edits:
            text = edit.change(text)
    assert text == "aa\nx\nbb\n"


@pytest.mark.parametrize(
    ("tool", "args", "operation", "pause"),
    [
        ("exec", {"command": "pytest"}, "test", 0),
        ("exec", {"input": "text(1)"}, "other", 0),
        ("process", {"action": "poll", "timeout": 30_000}, "wait", 30),
        ("process", {"action": "kill"}, "run", 0),
        ("read_bash", {"shellId": "2", "delay": 30}, "wait", 30),
        ("tool_call", {"id": "openclaw:core:sessions_spawn", "args": {"task": "Look."}}, "spawn", 0),
        ("tool_call", {"name": "web_fetch", "arguments": {"url": "http://a"}}, "fetch", 0),
        ("StrReplace", {"path": "a.py", "old_string": "a", "new_string": "b"}, "edit", 0),
        ("ask_followup_question", {"question": "Which?"}, "ask", 0),
    ],
)
def test_their_other_tools(tool, args, operation, pause):
    action = interpret(tool, args)
    assert (action.operation, action.pause) == (operation, pause)
