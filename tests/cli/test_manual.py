"""The manual's commands, code and links, as they stand on its pages."""

import re
import shlex
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
import pytest

from stallwatch.cli import main
from stallwatch.settings import Settings
from tests.support import habits, runner
from tests.support.product import eventually
from tests.support.steered import Hooked
from tests.support.transcript import Transcript, stuck

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "dashboards/prometheus/runbooks.md"]
# These serve until they are stopped, or need another machine, a model or a repository. Other tests run their kind.
ONLY_PARSED = re.compile(
    r"^stallwatch (watch|gateway|worker|scheduler|service|profile|dead-letters)\b|example\.org"
    r"|--runner claude|--judge|--bisect"
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands_on(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("stallwatch ")]


def words_of(line):
    """The arguments, and the file that the output goes to."""
    words = shlex.split(line.removesuffix("|"), comments=True)[1:]
    return (words[:-2], words[-1]) if ">" in words else (words, None)


def parse(words, command=main):
    if isinstance(command, click.Group):
        name, command, words = command.resolve_command(click.Context(command), words or ["show"])
        assert name
        return parse(words, command)
    _, left, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert left == []


@pytest.fixture
def desk(cli, start):
    """What the pages take for granted: some logs, a runner, and a monitor with a session that is stuck now."""
    home = cli.home
    stuck().write(home / ".claude/projects/shop/stuck-1.jsonl")
    for name in ("run.jsonl", "session.jsonl"):
        Transcript("run").user("Fix it.").run("rm a.py").work(7).write(home / name)
    (home / "replay.py").write_text(f"#!/bin/sh\nexec {sys.executable} -S {runner.__file__} requests\n")
    (home / "replay.py").chmod(0o755)
    old, new = (
        habits.stories(style, 10, config=name, passes=5) for style, name in (("careful", "old"), ("hasty", "new"))
    )
    for folder, runs in (
        ("runs/main", old),
        ("baseline", old),
        ("runs/new", new),
        ("candidate", new),
        ("new-runs", new),
        ("jobs/main", old),
        ("jobs/new", new),
    ):
        habits.write(home / folder, runs)
    (home / "runs.csv").write_text(
        "path,scenario\n" + "".join(f"{p.relative_to(home)},a\n" for p in home.glob("*/**/*-?.jsonl"))
    )
    watch = start("watch")
    cli.variables["STALLWATCH_PORT"] = str(watch.port)
    for hour in (0, (datetime.now(UTC) - habits.START) // timedelta(hours=1) - 24):
        watch.post([event for run in habits.stories("careful", 6, f"prod{hour}", hour, "prod") for event in run])
    Hooked(watch.http.post, "4f1c9a20").steps(4)
    assert eventually(lambda: watch.record("4f1c9a20")["alerts"])
    return watch


@pytest.mark.parametrize("page", [page for page in PAGES if commands_on(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_work_in_their_order(page, cli, request):
    for line in commands_on(page):
        if ONLY_PARSED.search(line):
            parse(words_of(line)[0])
            continue
        address = request.getfixturevalue("desk").address
        words, file = words_of(line.replace("127.0.0.1:7447", address).replace("~/", f"{cli.home}/"))
        run = cli(*words)
        assert run.returncode in ((0, 1) if "--fail-on" in words else (0,)), f"{line}\n{run.stdout}{run.stderr}"
        if file:
            (cli.home / file).write_text(run.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_settings_are_valid_and_its_links_lead_somewhere(page, tmp_path):
    for block in blocks(page, "toml") if page.name != "otlp.md" else []:  # that page's are a harness's
        (tmp_path / "settings.toml").write_text(block)
        Settings.load(tmp_path / "settings.toml", {})
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], path
