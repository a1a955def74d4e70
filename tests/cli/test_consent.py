"""`attribute`, `judge` and the scheduler's job spend only what they were allowed, and stop when the account fails."""

import json
import os
import pty
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

from benchmarks.attribution_agents import Agent, levels
from stallwatch.batch.attribution import runners
from stallwatch.batch.jobs import DAY, JobSettings, attribution
from stallwatch.batch.jobs.context import Context
from stallwatch.batch.models import AccountError
from stallwatch.cli import main
from stallwatch.dashboards.reports.scheduled import HtmlReporter
from stallwatch.monitor.config import EngineConfig
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.journal import Journal
from tests.support import runner
from tests.support.habits import admitted, story
from tests.support.model_api import ACCOUNT_FAULTS, KEY, ModelApi
from tests.support.product import COMMAND, only_sentence
from tests.support.trajectory import document, trajectory, turn

RUNNER = shlex.join([sys.executable, "-S", runner.__file__, "requests"])
MODEL = "anthropic/claude-sonnet-4-5"
RUN = trajectory(*map(turn, ("cat a.py", "rm a.py", "make", "make test")))


@pytest.fixture
def log(cli):
    (file := cli.home / "run.json").write_bytes(document(RUN))
    return file


@pytest.fixture
def agent(monkeypatch):
    """It is the built-in runner `simulated`."""
    agent = Agent(levels(4, 1, {2: -1}))
    monkeypatch.setitem(runners.BUILT_IN, "simulated", "command:simulated")
    monkeypatch.setattr(runners.command, "simulated", lambda trajectory, setup: agent, raising=False)
    return agent


def requests(cli):
    file = cli.home / "requests"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def simulated(log, *options):
    arguments = ["attribute", str(log), "--runner", "simulated", "--json", "--data", str(log.parent / "data")]
    return CliRunner().invoke(main, [*arguments, *options])


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ([], "pass --max-usd 10, or --yes"),
        (["--budget", "100"], "pass --max-usd 4, or --yes"),
        (["--max-minutes", "600"], "pass --max-usd 10, or --yes"),
        (["--budget", "23", "--yes"], "at least --budget 24."),
        (["--max-usd", "9", "--model", "openai/unheard-of"], "unheard-of has no known price"),
    ],
)
def test_a_built_in_runner_spends_nothing_without_a_cap_that_can_hold(log, agent, options, advice):
    result = simulated(log, *options)
    assert (result.exit_code, agent.requests) == (2, [])
    assert advice in result.stderr


@pytest.mark.parametrize("options", [["--yes"], ["--max-usd", "9", "--model", MODEL]])
def test_a_cap_or_a_yes_lets_it_spend(log, agent, options):
    result = simulated(log, "--budget", "24", *options)
    assert (result.exit_code, len(agent.requests)) == (0, 24)


def test_an_own_runner_needs_a_budget_that_was_given(cli, log):
    run = cli("attribute", log, "--runner", RUNNER, "--fresh")
    assert (run.returncode, "pass --budget 240 or --max-usd 10, or --yes" in run.stderr) == (2, True)
    assert list(cli.home.iterdir()) == [log]


def test_too_little_spends_nothing_and_what_it_asks_for_will_do(cli, log):
    said = only_sentence(cli("attribute", log, "--runner", RUNNER, "--budget", 10, "--max-usd", 0.1))
    assert requests(cli) == []
    flags = said.partition("at least ")[2].strip().rstrip(".").split()
    assert flags == ["--budget", "24", "--max-usd", "0.96"]
    [result] = cli.lines("attribute", log, "--runner", RUNNER, *flags, "--json")
    assert any(step["test"] for step in result["steps"])
    assert all(0.01 <= request["max_usd"] <= 0.96 for request in requests(cli))


@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"\n", 2), (b"\x04", 2)])
def test_on_a_terminal_it_shows_the_estimate_and_asks(cli, log, typed, status):
    ours, theirs = pty.openpty()
    command = [COMMAND, "attribute", log, "--runner", RUNNER, "--json"]
    variables = cli.variables | {"TERM": "dumb"}
    with (
        open(ours, "rb", buffering=0) as terminal,
        subprocess.Popen(
            command, cwd=cli.home, env=variables, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL
        ) as process,
    ):
        os.close(theirs)
        shown = b""
        while b"[y/N]" not in shown:
            shown += terminal.read(1000)
        assert b"They cost about $6.72, and up to $9.60" in shown
        assert requests(cli) == []
        os.write(ours, typed)
        assert process.wait() == status
    assert bool(requests(cli)) == (status == 0)


def test_an_own_runners_empty_balance_ends_it_and_the_same_command_resumes(cli, log):
    arguments = ["attribute", log, "--runner", RUNNER, "--budget", 30, "--jobs", 1, "--json"]
    fault = """if number == 6 and not os.path.exists("paid"): reply = '{"error": "429 insufficient_quota"}'"""
    run = cli(*arguments, FAULT=fault)
    assert (run.returncode, run.stdout, len(requests(cli))) == (2, "", 6)
    assert "Stopped, because the account has no credit left" in run.stderr
    (cli.home / "paid").touch()
    result = json.loads(cli(*arguments, FAULT=fault).stdout)
    assert (result["cached"], result["failed"]) == (5, 0)


@pytest.mark.parametrize("command", ["judge", "review"])
@pytest.mark.parametrize("fault", ["anthropic-balance", "openai-quota"])
def test_an_empty_balance_ends_a_judge_after_one_request(cli, log, command, fault):
    (cli.home / "other.json").write_bytes(document(RUN | {"session_id": "run-2"}))
    refusal, cause = ACCOUNT_FAULTS[fault]
    with ModelApi(lambda _: refusal) as api:
        judge = ["--judge", f"{fault.partition('-')[0]}/judge", "--judge-url", api.url]
        run = cli(command, cli.home, *judge, OPENAI_API_KEY=KEY, ANTHROPIC_API_KEY=KEY)
    assert (run.returncode, len(api.questions), cause in run.stderr) == (2, 1, True)


def test_judge_reads_no_more_sessions_than_most(cli, log):
    (cli.home / "other.json").write_bytes(document(RUN | {"session_id": "run-2"}))
    with ModelApi(lambda _: "Step 1.") as api:
        run = cli("judge", cli.home, "--judge", "openai/j", "--judge-url", api.url, "--most", 1, OPENAI_API_KEY=KEY)
    assert (run.returncode, len(api.questions), "--most raises that" in run.stderr) == (0, 4, True)


@pytest.fixture
def job(agent, tmp_path):
    """Runs the attribution job on a store with one failed session."""
    journal = Journal(tmp_path / "journal.db")
    events = admitted([story("failed", "read edit read read", outcome="fail")])
    Pipeline(journal, Metrics(journal), 1800, EngineConfig()).ingest(events)

    def run(**replay):
        settings = JobSettings(replay={"runner": "simulated", "budget": 30, "model": MODEL, **replay})
        return attribution.run(Context("attribution", journal, settings, DAY, {}, HtmlReporter()))

    yield run
    journal.database.close()


@pytest.mark.parametrize(
    ("replay", "advice"),
    [
        ({}, "set `max_usd` under [replay]"),
        ({"max_usd": 9, "budget": 12}, "at least `budget = 24`"),
        ({"max_usd": 0.001}, "at least `max_usd = "),
        ({"max_usd": 9, "model": "openai/unheard-of"}, "until openai/unheard-of has a price"),
    ],
)
def test_the_job_spends_nothing_on_such_settings_and_keeps_the_session_for_later(job, agent, replay, advice):
    outcome = job(**replay)
    assert advice in outcome.fault
    assert (agent.requests, list(outcome.notes), outcome.memory) == ([], [], {"attempts": []})
    assert job(max_usd=9).fault is None
    assert agent.requests


def test_an_empty_balance_ends_the_job_and_the_session_is_tried_again(job, agent):
    async def broke(request):
        raise AccountError("Stopped, because the account has no credit left.")

    agent.replay = broke
    outcome = job(max_usd=9, sessions_a_day=5)
    assert "no credit left" in outcome.fault
    assert (outcome.more, list(outcome.notes)) == (False, [])
