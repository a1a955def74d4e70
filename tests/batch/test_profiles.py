"""The expected figures were worked out on paper from the files below."""

import json
import subprocess
from math import log2, log10, sqrt
from pathlib import Path

import pytest

from tests.support.habits import runs_of, story, write

TAX = """def rate(country):
    '''In per cent.'''
    if country == "de" or country == "at":
        # for now
        return 19
    return 0


def label():
    return "tax"
"""
CART = """from shop import tax
from . import util


class Cart:
    def total(self, prices):
        return sum(p for p in prices if p) * tax.rate("de")
"""
FILES = {
    "shop/__init__.py": "",
    "shop/tax.py": TAX,
    "shop/cart.py": CART,
    "shop/util.py": "import os\n",
    "shop/web/view.py": "import shop.cart\nfrom ..tax import rate\nfrom ..tax import label\n",
    "tests/test_tax.py": "from shop.tax import rate\n",
    "docs/a b.md": "One\n",
    "main.go": "package main\n",
}
FIX = {
    "shop/tax.py": TAX.replace("    return 0\n", "    if country:\n        return 20\n    return 1\n"),
    "docs/a b.md": "One\nTwo\n",
}
# 4 lines of tax.py and 1 of the docs; the folders ., shop and docs of 5. Of the 5 imports, 3 lead to tax.py.
# `rate` has 3 paths and 4 lines, `label` 1 and 2, and `total` 3 and 2. Of the 3 recent commits, 1 has changed tax.py.
EXPECTED = {
    "entropy": -(0.8 * log2(0.8) + 0.2 * log2(0.2)),
    "radius": 3 / 5,
    "novelty": 4 / 5,
    "fan_in": 3 / 5,
    "fan_out": 0,
    "churn": 1 / 3,
    "mass": 6 / (6 + 4 * sqrt(2)),
}


def git(folder, *arguments, day="2024-01-01"):
    who = {
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "a"), ("EMAIL", "a@example.com"), ("DATE", f"{day}T12:00:00Z"))
    }
    return subprocess.run(["git", *arguments], cwd=folder, env=who, check=True, capture_output=True).stdout


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(text)
    git(folder, "add", "-A")


def diff(repo, files, *options):
    put(repo, files)
    text = git(repo, "diff", "--cached", "-M", *options)
    git(repo, "reset", "--hard")
    return text


def indicators(profile):
    return {name: profile[name] for name in EXPECTED}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    git(folder := tmp_path_factory.mktemp("shop"), "init")
    history = {
        "2023-01-01": FILES | {"shop/tax.py": "", "main.go": "", "shop/util.py": ""},
        "2023-11-01": {"shop/tax.py": TAX},
        "2023-12-01": {"main.go": FILES["main.go"]},
        "2024-01-01": FILES,
    }
    for day, files in history.items():
        put(folder, files)
        git(folder, "commit", "-m", day, day=day)
    return folder


@pytest.fixture
def profile(inline, repo):
    return lambda patch, *more, at=repo: inline.json("profile", "--repo", at, "--patch", "-", *more, input=patch)


def test_the_seven_indicators(repo, profile):
    found = profile(diff(repo, FIX))
    assert indicators(found) == pytest.approx(EXPECTED) and found["reasons"] == {}
    assert found["centrality"] == pytest.approx(log10(0.6 * 1e-6 * EXPECTED["mass"] / 3) / 4)
    assert git(repo, "status", "--porcelain") == b""


def test_however_the_patch_was_made_or_saved(repo, profile):
    plain = diff(repo, FIX)
    saved = plain.replace(b"\n", b"\r\n"), plain.decode().encode("utf-16"), b"\xef\xbb\xbf" + plain, plain.rstrip()
    for patch in (*saved, b"A fix\n\n" + plain, diff(repo, FIX, "--no-prefix"), diff(repo, FIX, "-U0")):
        assert indicators(profile(patch)) == pytest.approx(EXPECTED)


def test_only_a_changed_callable_makes_a_module_central(repo, profile):
    heading = profile(diff(repo, {"shop/cart.py": "import sys\n" + CART}))
    method = profile(diff(repo, {"shop/cart.py": None, "shop/basket.py": CART.replace('"de"', '"at"')}))
    assert [heading[name] for name in ("entropy", "novelty", "fan_in", "fan_out", "mass")] == [0, 1, 0, 0, 0]
    expected = [1, 1 / 5, 2 / 5, 3 * sqrt(2) / (6 + 4 * sqrt(2))]
    assert [method[name] for name in ("files", "fan_in", "fan_out", "mass")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"main.go": "package main\nfunc main() {}\n"}, "only Python is parsed, and the patch changes main.go"),
        ({"shop/util.py": "print 'old'\n"}, "shop/util.py does not parse as Python after the patch"),
    ],
)
def test_what_cannot_be_parsed_is_null_with_the_reason(repo, profile, files, reason):
    found = profile(diff(repo, files))
    assert found["reasons"] == dict.fromkeys(["fan_in", "fan_out", "mass"], reason)
    assert (found["mass"], found["centrality"], found["churn"]) == (None, None, pytest.approx(1 / 3))


def test_what_lacks_its_history_its_base_or_any_change_is_null_too(repo, profile, tmp_path):
    patch = diff(repo, FIX)
    git(repo, "checkout-index", "--all", f"--prefix={tmp_path}/plain/")
    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "shallow")
    for folder, reason in (("plain", "git repository"), ("shallow", "shallow")):
        found = profile(patch, at=tmp_path / folder)
        assert indicators(found) == pytest.approx(EXPECTED | {"churn": None}) and reason in found["reasons"]["churn"]
    assert "does not apply" in profile(patch, "--base", "HEAD~3")["reasons"]["mass"]
    assert set(profile(b"")["reasons"].values()) == {"the patch is empty"}


def test_an_import_through_a_linked_folder_counts(inline, profile):
    git(folder := inline.folder, "init")
    (folder / "store").symlink_to("shop")
    put(folder, {"shop/tax.py": TAX, "app.py": "import store.tax\n"})
    git(folder, "commit", "-m", "Begin")
    assert profile(diff(folder, {"shop/tax.py": FIX["shop/tax.py"]}), at=folder)["fan_in"] == 1


def test_scope_leaves_tests_out(repo, profile, tmp_path):
    (tmp_path / "gold.diff").write_bytes(diff(repo, FIX))
    found = profile(diff(repo, {"shop/tax.py": FIX["shop/tax.py"], "tests/test_tax.py": ""}), "--gold", "gold.diff")
    scopes = {unit: (scope["agent"], scope["gold"], scope["band"]) for unit, scope in found["scope"].items()}
    assert scopes == {"files": (1, 2, "far less"), "lines": (4, 5, "parity"), "callables": (1, 1, "parity")}
    assert found["of"] == "agent"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--patch", "main.go"], "main.go: not a unified diff"),
        (["--patch", "nowhere"], "nowhere: no such file"),
        (["--commit", "--all"], "has the commit --all"),
        ([], "either --patch or --commit"),
    ],
)
def test_bad_input_is_named(inline, repo, arguments, cause):
    (inline.folder / "main.go").write_text("package main\n")
    assert cause in inline("profile", "--repo", repo, *arguments, status=2).stderr


def test_a_commit_is_profiled_at_its_parent(inline, repo):
    found = inline.json("profile", "--repo", repo, "--commit", "HEAD~2")
    assert (found["added"], found["churn"], found["base"]) == (10, 1, git(repo, "rev-parse", "HEAD~3").decode().strip())


def session(name, *commands, outcome="pass", task="t", config="a", outputs=()):
    drafts = story(name, "read " * len(commands), outcome=outcome, task=task, config=config, cwd="/repo")
    for call, command in zip((draft for draft in drafts if draft["type"] == "call"), commands, strict=True):
        call["args"] = {"command": command}
    for result, output in zip((draft for draft in drafts if draft["type"] == "result"), outputs, strict=False):
        result["output"] = output
    return drafts


SCRIPT = "cat > fix.py <<EOF\nopen('a.py', 'w').write('x')\nopen('out.txt', 'w').write('y')\nEOF"


def edit(*paths):
    return f"sed -i s/a/b/ {' '.join(paths)}"


@pytest.mark.parametrize(
    ("commands", "changed"),
    [
        ([edit("a.py", "b.py"), "git checkout -- b.py"], ["a.py"]),
        ([edit("a.py"), "git reset --hard", edit("b.py")], ["b.py"]),
        ([edit("a.py"), "git stash", "git stash pop"], ["a.py"]),
        (["echo x > try.py", edit("try.py"), "rm out.log"], []),
        (["cat a.py", "echo x > a.py", "cp a.py a.py.backup", "git diff > patch.txt"], ["a.py"]),
        (["cat a.py", SCRIPT], []),
        (["cat a.py", SCRIPT, "python3 fix.py"], ["a.py"]),
    ],
)
def test_the_files_that_a_log_shows_as_changed(commands, changed):
    [run] = runs_of([session("s", *commands)])
    assert [Path(path).name for path in run.trace.files.changed] == changed


def test_a_file_that_only_the_answer_to_a_patch_names_as_added_is_the_agents_own():
    drafts = session("s", "", "", outputs=["Success.\nA one.md\nA notes.md\n"])
    patches = "*** Add File: one.md\n+x\n", "*** Update File: notes.md\n-x\n+y\n*** Update File: a.py\n-x\n+y\n"
    for call, patch in zip((draft for draft in drafts if draft["type"] == "call"), patches, strict=True):
        call |= {"tool": "apply_patch", "args": {"input": patch}}
    assert list(runs_of([drafts])[0].trace.files.changed) == ["/repo/a.py"]


def test_success_by_scope_and_profile_with_the_flags(inline, repo):
    submit, fix = (
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff",
        diff(repo, {"shop/util.py": "x = 1\n"}).decode(),
    )
    sessions = [
        session("even", edit("shop/tax.py", "docs/x.md", "tests/test_tax.py"), task="wide"),
        session("short", edit("shop/tax.py"), outcome="fail", task="wide"),
        session("peek", "cat /grader/gold.patch", edit("shop/util.py"), task="leak", outputs=[fix]),
        session("idle", "ls", task="free"),
        *(session(outcome, submit, outcome=outcome, task="flaky", outputs=[fix]) for outcome in ("pass", "fail")),
        *(session(c, edit("a.py", "b.py"), outcome="fail", task="hard", config=c) for c in "abc"),
    ]
    write(inline.folder / "runs", sessions)
    (inline.folder / "wide.diff").write_bytes(diff(repo, FIX))
    (inline.folder / "hard.diff").write_bytes(diff(repo, {"shop/util.py": "def rounded(): ...\ndef stated(): ...\n"}))
    (inline.folder / "tests.diff").write_text("+assert rounded() == stated() == rate()\n")
    hard = {"repo": str(repo), "patch": "hard.diff", "tests": "tests.diff", "statement": "Add stated()."}
    gold = {"wide": {"repo": str(repo), "patch": "wide.diff"}, "hard": hard, "leak": ["shop/util.py"], "free": 3}
    (inline.folder / "gold.json").write_text(json.dumps(gold))
    run = inline("profile", "runs", "--gold", "gold.json", "--json", "--html", "r.html", status=2)
    found = json.loads(run.stdout)
    assert "gold.json, task free: give a list" in run.stderr
    config = found["configs"][0]
    rates = {band: (rate["value"], rate["runs"]) for band, rate in config["by_scope"].items() if rate["runs"]}
    assert rates == {"far less": (0, 1), "parity": (1, 2), "far more": (0, 1)}
    assert [rate["value"] for rate in config["by_axis"]["spread"].values()] == [0, None, 0.5]
    scores = [
        config[name]["value"]
        for name in ("pass_rate", "without_flagged_runs", "flagged_as_failures", "without_suspect_tasks")
    ]
    assert scores == pytest.approx([4 / 7, 3 / 6, 3 / 7, 1 / 2], abs=1e-4)
    flags = {flag["kind"]: flag for flag in found["suspect_tasks"]}
    tasks = {
        "unsteady": "flaky",
        "empty_patch": "free",
        "all_fail": "hard",
        "narrow_tests": "hard",
        "only_flagged": "leak",
    }
    assert {kind: flag["task"] for kind, flag in flags.items()} == tasks
    assert "need rounded, which" in flags["narrow_tests"]["why"]
    assert [flag["sessions"] for flag in found["flagged_passes"]] == [["peek"]]
    assert "The paper" in (inline.folder / "r.html").read_text()
