import json
import subprocess
import sys
import threading
import time

import pytest

from stallwatch.batch.models import AccountError, Endpoint, ModelClient, ModelError, Reply
from stallwatch.monitor.errors import UserError
from tests.support.model_api import ACCOUNT_FAULTS, KEY, CutOff, ModelApi, Raw, Refusal


@pytest.fixture
def api():
    with ModelApi() as api:
        yield api


@pytest.fixture
def waits(monkeypatch):
    """What this thread would have slept for."""
    waits, sleep, thread = [], time.sleep, threading.current_thread()
    monkeypatch.setattr(time, "sleep", lambda s: waits.append(s) if threading.current_thread() is thread else sleep(s))
    return waits


@pytest.fixture(params=["openai/gpt-4o", "anthropic/claude-sonnet-4-5"])
def model(request, api, waits):
    with ModelClient(api.endpoint(request.param)) as model:
        yield model


def test_a_question_is_answered_counted_and_priced(api, model):
    api.play("Yes.")
    assert model.ask("Be brief.", "Is it?") == Reply("Yes.", cut_off=False)
    [question] = api.questions
    assert (question.api, question.system, question.prompt) == (model.endpoint.api, "Be brief.", "Is it?")
    assert +model.tokens == {"input": 100, "cache_read": 20, "output": 10}
    assert model.cost_usd == pytest.approx({"openai": 375e-6, "anthropic": 456e-6}[question.api])


def test_passing_faults_are_retried_after_the_time_that_the_server_asks_for(api, model, waits):
    api.play(Refusal(429, headers={"retry-after": "7"}), Refusal(529), Raw(None), "Yes.")
    assert model.ask("", "Is it?").text == "Yes."
    assert (round(waits[0]), len(waits)) == (7, 3)


def test_the_servers_word_on_retrying_is_taken(api, model, waits):
    api.play(Refusal(400, headers={"x-should-retry": "true", "retry-after-ms": "250"}), "Yes.")
    assert (model.ask("", "Is it?").text, waits) == ("Yes.", [0.25])
    for refusal in (Refusal(500, headers={"x-should-retry": "false"}), Refusal(429, headers={"retry-after": "86400"})):
        api.play(refusal)
        with pytest.raises(ModelError, match=f"answered {refusal.status}"):
            model.ask("", "Is it?")


@pytest.mark.parametrize(("refusal", "cause"), ACCOUNT_FAULTS.values(), ids=ACCOUNT_FAULTS)
def test_a_fault_of_the_account_is_named_and_not_retried(api, model, refusal, cause):
    api.answer = lambda _: refusal
    with pytest.raises(AccountError, match=cause) as error:
        model.ask("", "Is it?")
    assert not error.value.is_about_request
    assert len(api.questions) == 1


@pytest.mark.parametrize(
    "said",
    [
        "Rate limit reached for requests. Add a payment method at /account/billing to raise it.",
        "You exceeded your current quota, please check your plan and billing details. Please retry in 7s.",
    ],
)
def test_a_rate_limit_that_speaks_of_billing_is_still_waited_out(api, model, said):
    api.play(Refusal(429, said), "Yes.")
    assert model.ask("", "Is it?").text == "Yes."


def test_an_error_that_repeats_the_prompt_is_not_taken_for_the_accounts(api, model):
    api.play(Refusal(400, "The input is invalid: " + "word " * 100 + "insufficient_quota"))
    with pytest.raises(ModelError) as error:
        model.ask("", "Is it?")
    assert error.value.is_about_request


def test_a_redirect_gets_neither_the_key_nor_the_log(api, model):
    with ModelApi() as other:
        api.play(Refusal(307, headers={"location": f"{other.url}/messages"}))
        with pytest.raises(ModelError, match="answered 307"):
            model.ask("", "Is it?")
    assert other.questions == []


def test_the_makers_packages_are_imported_only_to_ask():
    code = "import sys, stallwatch.batch.reviews.judge; sys.exit(bool({'openai', 'anthropic'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_declined_question_is_no_empty_answer_and_a_full_window_cuts_off(api, model):
    def ending(openai, anthropic, **message):
        choice = {"message": {"content": None, **message}, "finish_reason": openai}
        return Raw(json.dumps({"choices": [choice], "content": [], "stop_reason": anthropic}).encode())

    for declined in (ending("content_filter", "refusal"), ending("stop", "refusal", refusal="No.")):
        api.play(declined)
        with pytest.raises(ModelError, match="declined") as error:
            model.ask("", "Is it?")
        assert error.value.is_about_request
    api.play(*[ending("length", "model_context_window_exceeded")] * 2)
    assert model.ask("", "Is it?").cut_off


def test_a_lasting_outage_ends_with_what_the_server_said(api, model):
    api.answer = lambda _: Refusal(503, "The engine is overloaded.")
    with pytest.raises(ModelError, match="answered 503: The engine is overloaded"):
        model.ask("", "Is it?")
    assert len(api.questions) == 5


@pytest.mark.parametrize("name", ["openai/small", "anthropic/small"])
def test_a_wrong_key_is_neither_retried_nor_repeated(api, name):
    with ModelClient(api.endpoint(name, key="mistyped")) as model, pytest.raises(ModelError, match="401") as error:
        model.ask("", "Is it?")
    assert "mistyped" not in str(error.value)
    assert len(api.questions) == 1


@pytest.mark.parametrize("name", ["openai/small", "anthropic/small"])
def test_without_a_key_no_other_credential_is_sent(api, name, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    monkeypatch.setenv("OPENAI_ADMIN_KEY", KEY)
    with ModelClient(api.endpoint(name, key="")) as model, pytest.raises(AccountError, match="401"):
        model.ask("", "Is it?")
    assert KEY not in str(api.questions[0].headers)


def test_a_reply_that_was_cut_off_gets_more_room_once(api, model):
    api.play(CutOff("Ye"), "Yes.", CutOff("N"), CutOff("No"), CutOff("Ma"), Refusal(400, "max_tokens is too large"))
    replies = [model.ask("", "Is it?", max_tokens=10) for _ in range(3)]
    assert replies == [Reply("Yes.", False), Reply("No", True), Reply("Ma", True)]
    assert [question.body["max_tokens"] for question in api.questions] == [10, 40] * 3


def test_a_model_that_refuses_max_tokens_gets_the_newer_name(api):
    api.play(Refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."))
    with ModelClient(api.endpoint("openai/reasoner")) as model:
        assert model.ask("", "Is it?", max_tokens=9).text == "Fine."
    assert api.questions[1].body.keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"[]", b'{"choices": [], "content": 3}'])
def test_what_is_no_reply_is_an_error(api, model, body):
    api.play(Raw(body))
    with pytest.raises(ModelError, match="did not answer as that API does"):
        model.ask("", "Is it?")


@pytest.mark.parametrize(
    ("name", "url", "variables", "cause"),
    [
        ("openai/small", None, {}, "set OPENAI_API_KEY"),
        ("claude-small", None, {"OPENAI_API_KEY": "k"}, "set ANTHROPIC_API_KEY"),
        ("openai/", "http://localhost", {}, "openai/NAME"),
        ("openai/small", "localhost:8080", {}, "must be http://"),
        ("openai/small", "http://localhost", {"OPENAI_API_KEY": "“k”"}, "cannot go in an HTTP header"),
    ],
)
def test_an_endpoint_that_cannot_work_is_refused(name, url, variables, cause):
    with pytest.raises(UserError, match=cause):
        Endpoint.find(name, url, variables)
