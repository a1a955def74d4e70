"""The built-in runners, with their real harnesses, keep to a replay's share of the cap and stop on an empty balance."""

import asyncio
import os

import pytest

from stallwatch.batch.attribution.protocol import Bill, ReplayFailed, ReplayRequest
from stallwatch.batch.attribution.runners import Setup, runner_for
from stallwatch.batch.models import AccountError
from stallwatch.batch.models.usage import price_of
from stallwatch.batch.runs.trajectory import Trajectory
from stallwatch.monitor.sources.prices import Price
from stallwatch.streams.store.journal import Journal
from tests.servers.programs import program
from tests.support.model_api import ACCOUNT_FAULTS, APIS, KEY, ModelApi

from .model import Model
from .test_replays import SUBMIT, data_of, record

PRICES = dict.fromkeys(("claude-sonnet-4-5", "gpt-4o", "gpt-5.5"), Price(input=0.1, output=100))
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class Endless(Model):
    """It never finishes, and each of its replies costs about 30 cents."""

    def __init__(self, move):
        super().__init__()
        self.move = move

    def reply(self, request, is_given_up):
        self.play(self.move)
        reply = super().reply(request, is_given_up)
        if reply.output:
            self.tokens["output"] += 3000 - reply.output
            reply.output = 3000
        return reply


def replay(trial, run, url, model, bill):
    setup = Setup(
        repo=trial.harness.project,
        test="sh test.sh",
        model=model,
        model_url=url,
        harness=trial.harness.command()[0],
        prices=PRICES,
    )

    async def once():
        async with runner_for(run, trial.harness.name, setup).jobs(1) as [job]:
            return await job(ReplayRequest(1, None, 0, bill))

    return asyncio.run(once())


@pytest.mark.all_harnesses
@pytest.mark.parametrize("trial", ["mini-swe-agent", "claude-code", "codex"], indirect=True)
def test_a_replay_ends_before_it_passes_its_share_and_at_once_on_an_empty_balance(trial, monkeypatch):
    is_mini = trial.harness.name == "mini-swe-agent"
    look = trial.harness.shell("ls")
    session = record(trial, look, trial.harness.shell(SUBMIT) if is_mini else "Done.")
    run = Trajectory.of(Journal(data_of(trial) / "journal.db").events(session))
    monkeypatch.setenv("PATH", f"{program('bwrap').parent}:{os.defpath}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    faults = {"anthropic/claude-sonnet-4-5": "anthropic-balance"}
    if is_mini:
        faults["openai/gpt-4o"] = "openai-quota"
    elif trial.harness.name == "codex":
        faults = {"openai/gpt-5.5": "openai-quota"}
    for name, fault in faults.items():
        bill = Bill(max_usd=1.2)
        with Endless(look) as model, pytest.raises(ReplayFailed, match="could have passed the cap"):
            replay(trial, run, f"{model.url}/v1", name, bill)
        assert bill.usd == pytest.approx(price_of(name, model.tokens, PRICES))
        limits = [request[name] for request in model.requests for name in LIMITS if request.get(name)]
        assert [limit // 3000 for limit in limits] == [3, 2, 1]
        refusal, cause = ACCOUNT_FAULTS[fault]
        monkeypatch.setitem(APIS, "/v1/responses", "openai")  # it refuses in the same way
        with ModelApi(lambda _: refusal) as api, pytest.raises(AccountError, match=cause):
            replay(trial, run, api.url, name, Bill())
        assert len(api.questions) == 1
