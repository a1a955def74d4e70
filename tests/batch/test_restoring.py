"""The edits of each harness, what a step has seen of a file, and how often a flaky check is run."""

import asyncio
import math
import random
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallwatch.batch.attribution.bisection import trials
from stallwatch.batch.attribution.restoring.calls import calls_of
from stallwatch.batch.attribution.restoring.edits import DoesNotApply
from stallwatch.batch.attribution.restoring.origin import Origin
from stallwatch.batch.attribution.restoring.patches import patch_edits
from stallwatch.batch.attribution.restoring.plans import Edits, Lost, Rerun, plan_of
from stallwatch.batch.attribution.restoring.restoration import restore
from stallwatch.batch.attribution.restoring.sightings import sighting_of
from stallwatch.batch.attribution.restoring.trees import Blobs, Folder
from stallwatch.batch.attribution.runners import NotReplayable, Setup
from stallwatch.batch.attribution.runners.check import Checked
from stallwatch.batch.runs.trajectory import LoggedStep, ToolCall, Trajectory
from stallwatch.monitor.events import Result
from stallwatch.monitor.sources.harnesses.codex.tools import item_call
from tests.support.sandbox import with_bubblewrap, write_files  # noqa: F401
from tests.support.working import git, repository

TEXT = "a\nb\nc\n"
PATCH = "*** Begin Patch\n*** Update File: f\n@@ a\n-b\n+B\n*** End Patch"


def step(tool, args, output="done", **result):
    ended = Result(v=1, id="1", session="s", type="result", output=output, **result)
    return LoggedStep(ToolCall(tool=tool, args=args), output, result=ended)


def call(*arguments, harness="any", **result):
    [only] = calls_of(Trajectory("s", [step(*arguments, **result)], {"harness": harness}))
    return only


@pytest.mark.parametrize(
    ("tool", "args", "after"),
    [
        ("Edit", {"file_path": "/p/f", "old_string": "\n", "new_string": ";", "replace_all": True}, "a;b;c;"),
        ("MultiEdit", {"file_path": "f", "edits": [{"old_string": o, "new_string": "x"} for o in "ab"]}, "x\nx\nc\n"),
        ("replace", {"file_path": "f", "old_string": "b", "new_string": "B", "instruction": "Raise it."}, "a\nB\nc\n"),
        ("edit", {"filePath": "/p/f", "oldString": "c\n", "newString": ""}, "a\nb\n"),
        ("edit", {"path": "f", "edits": [{"oldText": "b", "newText": "B"}]}, "a\nB\nc\n"),
        ("edit", {"path": "/p/f", "start": 2, "end": 3, "text": "X"}, "a\nX\n"),
        ("file_editor", {"command": "insert", "path": "/p/f", "insert_line": 1, "new_str": "X"}, "a\nX\nb\nc\n"),
        ("str_replace_editor", {"command": "create", "path": "/p/f", "file_text": "new"}, "new"),
        ("apply_patch", {"input": PATCH}, "a\nB\nc\n"),
        ("apply_patch", {"patchText": "*** Begin Patch\n*** Delete File: f\n*** End Patch"}, None),
        ("exec_command", {"cmd": f"cd /p && apply_patch <<'EOF'\n{PATCH}\nEOF", "workdir": "/"}, "a\nB\nc\n"),
        ("shell", {"command": ["apply_patch", PATCH]}, "a\nB\nc\n"),
    ],
)
def test_each_editing_tool_is_applied_as_its_harness_does(tool, args, after):
    text = TEXT
    for edit in plan_of(call(tool, args), "/p").edits:
        assert edit.path == "/p/f"
        text = edit.change(text)
    assert text == after


@pytest.mark.parametrize(
    ("before", "diff", "after"),
    [
        ("{\n}\n{\n}\n", "@@ -3,2 +3,3 @@\n {\n+x\n }\n", "{\n}\n{\nx\n}\n"),
        ("a\nb", "@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+B\n", "a\nB\n"),
    ],
)
def test_a_change_that_codex_logs_as_a_diff_is_made_at_its_own_line(before, diff, after):
    first = {"type": "update", "unified_diff": "@@ -1 +1 @@\n-a\n+b\n"}
    made = item_call({"type": "FileChange", "changes": {"e": first, "f": {"type": "update", "unified_diff": diff}}})
    _, edit = plan_of(call(made["tool"], made["args"]), "/p").edits
    assert edit.change(before) == after


def test_an_edit_keeps_line_endings_and_picks_none_of_several_places():
    args = {"file_path": "f", "old_string": "a\nb", "new_string": ""}
    [edit] = plan_of(call("Edit", args, harness="claude-code"), "/p").edits
    assert edit.change("a\r\nb\r\nc\r\n") == "c\r\n"
    with pytest.raises(DoesNotApply, match="2 times"):
        edit.change(TEXT * 2)


@pytest.mark.parametrize(
    ("made", "kind"),
    [
        (call("bash", {"command": "cat f | grep a 2>/dev/null; git diff; curl http://a/"}), type(None)),
        (call("bash", {"command": "rm f"}, status="declined"), type(None)),
        (call("Edit", {"file_path": "f", "old_string": "x", "new_string": "y"}, status="error"), type(None)),
        (call("edit", {"path": "f", "search": "x", "replace": "y"}, "No replacement was performed."), type(None)),
        (call("mcp__github__get_issue", {}), type(None)),
        (call("Task", {"subagent_type": "Explore"}), type(None)),
        (call("bash", {"command": "sort -o f f"}), Rerun),
        (call("bash", {"command": "python fix.py"}, exit_code=1), Rerun),
        (call("Write", {"file_path": "f", "content": "[secret] is only a word"}), Edits),
        (call("Write", {"file_path": "f", "content": "KEY=[secret:0123456789ab]"}), Lost),
        (call("bash", {"command": "echo a\n[… 9 characters cut, 0123 …]\n > f"}), Lost),
        (call("file_change", {"changes": [{"path": "f"}]}), Lost),
        (call("Task", {"subagent_type": "general-purpose"}), Lost),
        (call("write_stdin", {"chars": ":wq\n"}), Lost),
    ],
)
def test_a_call_is_passed_over_only_if_it_cannot_have_written(made, kind):
    assert type(plan_of(made, "/p")) is kind


@given(st.integers(1, 30), st.data())
def test_a_patch_replaces_the_lines_between_its_context(length, data):
    lines = [f"line {number}" for number in range(length)]
    first = data.draw(st.integers(0, length - 1))
    last = data.draw(st.integers(first + 1, length))
    new = data.draw(st.lists(st.sampled_from(["x", " y", "@@", "*** z"]), min_size=1, max_size=3))
    marked = [(" ", lines[max(0, first - 2) : first]), ("-", lines[first:last]), ("+", new), (" ", lines[last:][:2])]
    hunk = "".join(f"{mark}{line}\n" for mark, some in marked for line in some)
    [edit] = patch_edits(f"*** Begin Patch\n*** Update File: f\n@@\n{hunk}*** End Patch", str)
    assert edit.change("\n".join([*lines, ""])) == "\n".join([*lines[:first], *new, *lines[last:], ""])


@pytest.mark.parametrize(
    ("command", "output", "difference"),
    [
        ("cat f", "a warning of the shell's start\na\nb\nc", None),
        ("cat f", "a\nb\n…2 tokens truncated…", None),
        ("cat f", "a\nKEY=[secret:0123456789ab]\nc\n[The command completed with exit code 0.]", None),
        ("nl -ba f | sed -n 2,3p", "     2\tb\n     3\tc\n", None),
        ("cat f | sort -r", "c\nb\na", None),
        ("cat f", "a\nb", "differs at line 3"),
        ("cat f", "a\nb\nc\nd", "differs at line 4"),
        ("sed -n 2,3p f", "b\nX", "differs at line 3"),
        ("cat -n f", "     1\tb\n     2\tc\n", "differs at line 1"),
    ],
)
def test_only_a_plain_difference_from_what_a_step_saw_counts(command, output, difference):
    sighting = sighting_of(call("bash", {"command": command}, output, exit_code=0), "/p")
    assert (sighting and sighting.difference(TEXT)) == difference


def test_a_folder_is_made_equal_to_a_tree_whatever_was_left_in_it(tmp_path):
    blobs = Blobs(tmp_path / "blobs")
    outside = write_files(tmp_path / "outside", {"f": "outside"})
    folder = Folder(write_files(tmp_path / "work", {"d/f": "1", "g": "2", "__pycache__/c": ""}), blobs)
    tree = folder.capture()
    (folder.path / "d").rename(folder.path / "e")
    (folder.path / "d").symlink_to(outside)
    (folder.path / "g").write_text("3")
    folder.show(tree)
    assert folder.capture() == tree and sorted(tree) == ["d", "d/f", "g"]
    assert (outside / "f").read_text() == "outside" and (folder.path / "g").read_text() == "2"


def test_a_repository_below_the_agents_folder_is_found_by_the_paths_in_the_log(tmp_path):
    steps = [step("bash", {"command": "cat repo/rate.sh"}, "RATE=2", exit_code=0)]
    origin = Origin.of(Trajectory("s", steps, {"cwd": "/runs/7"}), Setup(repo=repository(tmp_path / "shop")))
    assert (origin.top, origin.check_cwd) == (PurePosixPath("/runs/7/repo"),) * 2


def test_a_snapshot_that_an_earlier_release_committed_is_restored_without_later_commits(tmp_path):
    shop = repository(tmp_path / "shop")
    base = git(shop, "rev-parse", "HEAD").strip()
    commits = []
    for text in ("RATE=3\n", "RATE=4\n"):
        git(write_files(shop, {"rate.sh": text}), "commit", "--all", "--message=Later")
        commits.append(git(shop, "rev-parse", "HEAD").strip())
    facts = {"cwd": str(shop), "base_commit": base, "dirty": True, "snapshot": commits[0]}

    async def lay_out():
        async with restore(Origin.of(Trajectory("s", [], facts), Setup()), Setup()) as restoration:
            restoration.lay_out(tmp_path / "copy", before=1)

    asyncio.run(lay_out())
    assert "+RATE=3" in git(tmp_path / "copy", "diff")
    assert commits[1] not in git(tmp_path / "copy", "cat-file", "--batch-all-objects", "--batch-check")
    with pytest.raises(NotReplayable, match="has no commit"):
        Origin.of(Trajectory("s", [], facts | {"base_commit": "1" * 40}), Setup())


class Dice(trials.Tester):
    """Its check passes on each state with that state's own chance."""

    def __init__(self, chances, seed):
        self._repeats = trials.REPEATS
        self._random = random.Random(seed)
        self.points = [SimpleNamespace(trials=trials.Trials(chance)) for chance in chances]

    async def _try(self, tried):
        passed = self._random.random() < tried.state
        tried.runs.append(Checked(float(passed), int(not passed), b""))

    def first_of_the_failing(self):
        asyncio.run(self.run(math.inf, lambda done: None))
        good = [place for place, point in enumerate(self.points) if point.trials.passes]
        return good[-1] + 1 if good and good[-1] + 1 < len(self.points) else None


@pytest.mark.parametrize(
    ("chances", "right"),
    [([0.5] * 8, None), ([1] * 4 + [0.6] * 4, None), ([0.6] * 5 + [0] * 3, 5), ([0.9] * 5 + [0] * 3, 5)],
)
def test_a_flaky_check_hardly_ever_names_a_wrong_step(chances, right):
    named = [Dice(chances, seed).first_of_the_failing() for seed in range(200)]
    assert named.count(right) >= 194
