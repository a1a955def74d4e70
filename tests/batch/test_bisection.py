"""`attribute --bisect`, on sessions that really changed a repository."""

import shutil
import stat
import time
from pathlib import Path

import pytest

from stallwatch.batch.attribution.bisection import trials
from stallwatch.batch.attribution.runners.check import Check, Checked
from tests.support.sandbox import with_bubblewrap, write_files  # noqa: F401
from tests.support.working import CHECK, FILES, Worker, everything_in, git, repository

SECRET = "ghp_" + "a1B2c3D4" * 4 + "e5F6"


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


@pytest.fixture
def worker(shop, tmp_path):
    """Its session has snapshots."""
    return Worker(shop, tmp_path / "snapshots")


@pytest.fixture
def bisect(inline, tmp_path):
    def bisect(worker, *flags, test=CHECK):
        log = worker.save(tmp_path / "logs")
        return inline.json("attribute", log, "--bisect", "--test", test, "--repeats", 1, *flags)

    return bisect


def outcomes(result):
    return [(check["step"], check["outcome"]) for check in result["checks"]]


def test_a_dirty_start_two_prompts_and_a_sub_agent_need_only_the_check(worker, shop, bisect, inline, tmp_path):
    write_files(shop, {"rate.sh": ". ./base.sh\nRATE=$BASE\n", "base.sh": "BASE=2\n"})
    worker.prompt().read("base.sh").write("notes.md", "one\n").run("sed -i s/one/two/ notes.md").done()
    write_files(shop, {"mine.txt": "the person's\n"})
    worker.prompt("Go on.").run(CHECK)
    worker.delegate(lambda helper: helper.write("more.md", "more\n").edit("base.sh", "2", "3").read("base.sh"))
    worker.edit("notes.md", "two", "three").done("All tests pass.")
    untouched = everything_in(shop)

    result = bisect(worker, "--patch", "best.patch", "--html", "why.html")

    assert (result["broke"], result["last_good"], result["diverged"]) == (5, 4, [])
    assert outcomes(result) == [(0, 1), (2, 1), (3, 1), (3, 1), (5, 1), (5, 0), (6, 0)]
    assert (result["change"]["agent"], result["change"]["agent_step"]) == ("work-1:helper0", 2)
    assert "-BASE=2\n+BASE=3\n" in result["diff"] and result["warnings"] == []
    assert everything_in(shop) == untouched
    git(shop, "apply", result["back_patch"])
    assert [(shop / name).read_text() for name in ("base.sh", "notes.md", "more.md")] == ["BASE=2\n", "two\n", "more\n"]
    assert "+more\n" in (tmp_path / "best.patch").read_text()
    assert stat.S_IMODE((tmp_path / "best.patch").stat().st_mode) == 0o600
    page = (tmp_path / "why.html").read_text()
    assert page.index("names no cause") < page.index("All tests pass.") < page.index("a fact about the files")
    again = " ".join(inline("attribute", tmp_path / "logs/work-1.jsonl").stdout.split())
    assert "After step 5 (its sub-agent's step 2), `Edit shop/base.sh`, the check failed for good." in again
    assert "+BASE=3" in again and b"BASE=3" not in b"".join(map(Path.read_bytes, tmp_path.glob("journal.db*")))


def test_only_the_last_break_is_named_and_a_mended_one_is_none(shop, bisect):
    worker = Worker(shop).prompt().edit("rate.sh", "2", "5").run("git checkout rate.sh")
    mended = bisect(worker)
    assert (mended["broke"], mended["last_good"]) == (None, 2)
    result = bisect(worker.run("mv rate.sh old.sh").write("a.md", "a\n"), "--commit", "HEAD")
    assert (result["broke"], result["last_good"], outcomes(result)) == (3, 2, [(0, 1), (1, 0), (2, 1), (3, 0), (4, 0)])
    assert result["warnings"] == ["The check also broke after step 1, and was mended."]


def test_one_failure_by_chance_is_not_reported_as_a_mended_break(shop, bisect, monkeypatch):
    outcomes = iter([1, 1, 0])  # the start, then backwards from the end

    async def run(self, box, seconds):
        outcome = next(outcomes, 1)
        return Checked(outcome, 1 - outcome, b"")

    monkeypatch.setattr(Check, "run", run)
    result = bisect(Worker(shop).prompt().write("a.md", "a\n").write("b.md", "b\n"), "--repeats", 2)
    assert result["flaky"] == [1] and "mended" not in str(result["warnings"])


def test_steps_that_change_no_file_leave_it_as_good_as_it_was(shop, bisect):
    worker = Worker(shop).prompt().read("rate.sh").write("a.md", "a\n").run(CHECK).read("price.sh")
    assert bisect(worker)["last_good"] == 4
    result = bisect(worker.edit("rate.sh", "2", "3").run(CHECK))
    assert (result["broke"], result["last_good"], outcomes(result)) == (5, 4, [(0, 1), (2, 1), (5, 0)])


def test_a_check_that_never_passed_names_no_step_and_the_best_state_has_the_most_tests(shop, bisect):
    worker = Worker(shop).prompt()
    for said in ("2 failed, 1 passed", "1 failed, 2 passed", "1 error"):
        worker.write("said", f"{said} in 0.1s\n")
    result = bisect(worker, test="cat said; false")
    assert (result["broke"], result["last_good"], result["best"]["step"]) == (None, None, 2)
    assert "+1 failed, 2 passed" in Path(result["patch"]).read_text()


def test_a_persons_change_between_turns_is_blamed_on_no_step(worker, shop, bisect):
    worker.prompt().write("a.md", "a\n").done()
    write_files(shop, {"rate.sh": "RATE=7\n"})
    result = bisect(worker.prompt("Go on.").write("b.md", "b\n").done())
    assert (result["broke"], result["suspect"], result["diverged"]) == (None, None, [])
    assert result["verdict"].startswith("No step broke the check.") and "rate.sh" in result["verdict"]


def test_a_log_from_another_machine_is_restored_at_its_own_paths(shop, bisect, tmp_path):
    clean = shutil.copytree(shop, tmp_path / "clean")
    worker = Worker(shop).prompt().run("mkdir docs && cd docs").run("echo x > here.md", cwd="docs")
    worker.run(f"echo 'echo RATE=4 > {shop}/rate.sh' > ../fix.sh; sh ../fix.sh", cwd="docs")
    shutil.rmtree(shop)
    result = bisect(worker, "--repo", clean)
    assert (result["broke"], result["diverged"]) == (3, [])
    assert [check["files"] for check in result["checks"][-2:]] == [["docs/here.md"], ["fix.sh", "rate.sh"]]


@pytest.mark.parametrize("flags", [["--bisect"], ["--bisect", "--dry-run"]])
@pytest.mark.parametrize(
    ("work", "files", "said"),
    [
        (lambda worker: worker.read("rate.sh"), {"rate.sh": "RATE=77\n"}, "rate.sh differs at line 1"),
        (lambda worker: worker.run("cat price.sh"), {"price.sh": ". ./rate.sh\n77\n"}, "price.sh differs at line 2"),
        (lambda worker: worker.run(CHECK).edit("rate.sh", "=2", "=3"), {"rate.sh": "RATE=77\n"}, "rate.sh lacks"),
    ],
)
def test_a_repo_that_contradicts_the_log_is_refused(shop, inline, tmp_path, work, files, said, flags):
    log = work(Worker(shop).prompt()).save(tmp_path / "logs")
    other = repository(tmp_path / "other", FILES | files)
    run = inline("attribute", log, "--test", CHECK, "--repo", other, *flags, status=2)
    assert f"contradicts its log: {said}" in run.stderr and "=77" not in run.output and not run.stdout


def test_secrets_and_long_texts_come_from_the_log_and_are_never_shown(shop, bisect):
    worker = Worker(shop).prompt().write("rate.sh", "# filler\n" * 3000 + f"RATE=2\nTOKEN={SECRET}\n")
    worker.edit("rate.sh", f"RATE=2\nTOKEN={SECRET}", f"RATE=1\nTOKEN={SECRET}")
    result = bisect(worker)
    assert (result["broke"], result["diverged"]) == (2, [])
    assert SECRET not in str(result) and "+RATE=1\n TOKEN=[secret]" in result["diff"]
    assert SECRET in Path(result["patch"]).read_text()


@pytest.mark.parametrize(("lost", "broke", "suspect"), [("notes.md", 2, None), ("extra.sh", None, 2)])
def test_a_lost_write_keeps_a_step_from_being_named_only_if_the_check_reads_it(shop, bisect, lost, broke, suspect):
    worker = Worker(shop).prompt()
    worker.tool("Bash", {"command": f"curl -so {lost} https://example.org/x"})
    result = bisect(worker.write("rate.sh", ". ./extra.sh\n"))
    assert (result["broke"], result["suspect"], result["diverged"]) == (broke, suspect, [1])


@pytest.mark.parametrize(("writes", "broke"), [({}, 2), ({"README": "read me\n"}, 2), ({"price.sh": "echo 1\n"}, None)])
def test_the_snapshot_at_a_turns_end_shows_what_an_unknown_tool_wrote(worker, shop, bisect, tmp_path, writes, broke):
    worker.prompt().tool("mcp__ide__refactor", {}, "ok", do=lambda: write_files(shop, writes) and None)
    worker.edit("rate.sh", "2", "3").done()
    result = bisect(worker)
    assert (result["broke"], result["diverged"]) == (broke, [1])
    if not writes:
        shutil.rmtree(tmp_path / "snapshots")
        assert (bisect(worker)["broke"], bisect(worker)["suspect"]) == (None, 2)


def test_a_command_that_fails_only_in_the_sandbox_is_listed_and_an_install_does_not_hide_the_step(shop, bisect):
    worker = Worker(shop).prompt().tool("Bash", {"command": "cargo install nothing"}, "Installed")
    worker.tool("Bash", {"command": "jest-is-not-here test"}, "ok").edit("rate.sh", "2", "3")
    result = bisect(worker)
    assert (result["broke"], result["suspect"], result["diverged"]) == (None, 3, [1, 2])
    worker = Worker(shop).prompt().tool("Bash", {"command": "cargo install nothing"}, "Installed")
    result = bisect(worker.write("rate.sh", "RATE=3\n"))
    assert (result["broke"], result["diverged"]) == (2, [1])


def test_a_command_that_writes_otherwise_each_time_is_caught_by_a_later_read(shop, bisect):
    worker = Worker(shop).prompt().run('echo "RATE=$(date +%N)" > rate.sh').read("rate.sh")
    result = bisect(worker)
    assert (result["broke"], result["diverged"]) == (None, [1])


def test_a_snapshot_that_the_first_edit_overtook_is_not_taken_for_the_start(worker, shop, bisect):
    write_files(shop, {"rate.sh": "RATE=2 # uncommitted\n"})
    began = time.time() - 0.02
    worker.log.user("Tidy the prices.")
    worker.write("rate.sh", "RATE=3\n").snapshot("start", began)
    result = bisect(worker)
    assert "Step 1 overtook a snapshot" in result["warnings"][0]
    assert (result["broke"], result["suspect"], result["checks"][0]["sure"]) == (None, 1, False)


def test_no_edit_leaves_the_sandbox_through_a_link(shop, bisect, tmp_path):
    outside = write_files(tmp_path / "outside", {"kept": "as it was\n"})
    worker = Worker(shop).prompt().run(f"ln -s {outside} door")
    worker.tool("Write", {"file_path": str(shop / "door/kept"), "content": "changed\n"}, "Written.")
    assert bisect(worker)["diverged"] == [2]
    assert (outside / "kept").read_text() == "as it was\n"


def test_a_step_after_which_the_check_hangs_broke_it(shop, bisect, monkeypatch):
    monkeypatch.setattr(trials.Tester, "_limit", lambda self, is_patient: 60 if self._slowest is None else 0.3)
    result = bisect(Worker(shop).prompt().write("rate.sh", "sleep 1000\n"))
    assert (result["broke"], result["checks"][-1]["timed_out"]) == (1, True)


def test_the_ignored_environment_is_lent_to_the_check(worker, shop, bisect):
    write_files(shop, {".venv/tool.sh": CHECK})
    result = bisect(worker.prompt().edit("rate.sh", "2", "3").done(), test="sh .venv/tool.sh")
    assert (result["broke"], result["change"]["files"]) == (1, [{"path": "rate.sh", "added": 1, "deleted": 1}])


@pytest.mark.parametrize(
    ("mark", "is_active"), [("pyvenv.cfg", True), ("pyvenv.cfg", False), ("lib/python3.12/os.py", True)]
)
def test_an_environment_elsewhere_is_lent_without_what_lies_beside_it(shop, bisect, monkeypatch, mark, is_active):
    tools = write_files(shop.parent / "tools", {mark: "", "private": ""})
    write_files(tools, {"bin/tester": f"#!/bin/sh\n[ ! -e {tools}/private ] && {CHECK}\n"})
    (tools / "bin/tester").chmod(0o755)
    if is_active:
        monkeypatch.setenv("PATH", str(tools / "bin"), prepend=":")
    worker = Worker(shop).prompt().edit("rate.sh", "2", "3")
    assert bisect(worker, test="tester" if is_active else f"{tools}/bin/tester")["broke"] == 1


def test_what_cannot_be_bisected_is_refused_in_a_sentence(shop, inline, tmp_path):
    log = Worker(shop).prompt().edit("rate.sh", "2", "3").save(tmp_path / "logs")
    assert "needs a check" in inline("attribute", log, "--bisect", status=2).stderr
    assert "need --bisect or --runner" in inline("attribute", log, "--test", CHECK, status=2).stderr
    assert "--mount adds" in inline("attribute", log, "--bisect", "--test", "no-such-runner", status=2).stderr
    shutil.rmtree(shop)
    assert "give its files with --repo" in inline("attribute", log, "--bisect", "--test", CHECK, status=2).stderr


def test_odd_files_and_the_agents_own_git_commands_are_restored(worker, shop, bisect):
    write_files(shop, {"caf\udce9 1.txt": "x", "local.sh": "RATE=2\n", "rate.sh": ". ./local.sh\n"})
    (shop / "picture").write_bytes(b"\0\xff")
    worker.prompt().run("echo local.sh >> .gitignore; printf '\\0' >> picture; chmod +x price.sh; rm caf*")
    worker.run("git add -A; git -c user.name=a -c user.email=a@b commit -qm Work").done()
    worker.prompt("Go on.").run("git checkout -q HEAD~ -- price.sh").run("echo RATE=5 > local.sh").done()
    result = bisect(worker)
    assert (result["broke"], result["diverged"], result["warnings"]) == (4, [], [])
    patch = Path(result["patch"]).read_text()
    assert "GIT binary patch" in patch and "deleted file mode" in patch and "local.sh b/" not in patch
