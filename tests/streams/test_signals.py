"""Signals from the pipeline to the hook's reply, with the real routes in this process."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from stallwatch.client.transport import HOLD, WAIT
from stallwatch.monitor.risk.calibration import FAILURE
from stallwatch.streams.learning import catch_up
from stallwatch.streams.store.tokens import issue
from tests.support.engine import events_in
from tests.support.gateway import AS_AGENT, Gateway
from tests.support.steered import Hooked
from tests.support.transcript import stuck


@pytest.fixture
def gateway(open_gateway):
    return open_gateway(control="enforce")


def test_the_nudge_is_in_the_reply_to_the_step_that_raised_the_alert(open_gateway, location):
    gateway = open_gateway(location, control="enforce")
    agent = gateway.agent()
    assert agent.steps(12) == {4: "nudge", 8: "deny", 11: "stop", 12: "stop"}
    agent.send("Stop")
    assert [alert.step for alert in gateway.journal.record("hooked").alerts] == [4]
    assert gateway.trail() == [("nudge", "ignored"), ("deny", "obeyed"), ("stop", "obeyed")]
    assert b'stallwatch_signals_total{action="stop",state="delivered"} 1.0' in gateway.metrics.text()
    agent.send("UserPromptSubmit", prompt="Install it first.", source="user")
    assert agent.step() is None


@pytest.mark.parametrize(("mode", "orders"), [("observe", {}), ("nudge", {4: "nudge"})])
def test_the_other_modes_never_block(open_gateway, mode, orders):
    assert open_gateway(control=mode).agent().steps(12) == orders


def test_only_the_repeated_call_is_denied(gateway):
    agent = gateway.agent()
    agent.steps(7)
    assert (agent.step("pytest -q tests/other.py"), agent.step()) == (None, "deny")


def test_of_gateways_that_race_one_delivers_and_a_restart_delivers_nothing_again(open_gateway, location):
    gateways = [open_gateway(location) for _ in range(3)]
    agents = [gateway.agent() for gateway in gateways]
    for round in range(4):
        gateways[0].control("nudge", f"Hint {round}.")
        with ThreadPoolExecutor() as pool:
            replies = json.dumps(list(pool.map(Hooked.before, agents)))
        assert replies.count("Hint") == replies.count(f"[stallwatch] Hint {round}.") == 1
    assert open_gateway(location).agent().before() == {}


def test_a_signal_whose_receipt_cannot_be_stored_waits_for_the_next_hook(gateway):
    agent = gateway.agent()
    gateway.control("nudge", "Hint.")
    gateway.takes_receipts = False
    assert agent.step("ls") is None
    gateway.takes_receipts = True
    assert agent.step("pwd") == "nudge"


def test_no_signal_is_spent_on_a_reply_that_no_one_reads(gateway):
    agent = gateway.agent()
    gateway.control("nudge", "Hint.")
    payload = agent.payload("PreToolUse", **agent.call(), stallwatch={"id": "1"})
    spooled, late, awaited = (
        gateway.http.post("/v1/hooks/claude-code", json=payload, headers=headers).json()
        for headers in ({}, {WAIT: "0.01"}, {WAIT: "3"})
    )
    assert (spooled, late, "Hint." in str(awaited)) == ({}, {}, True)


def test_an_old_log_issues_nothing_and_a_live_one_cannot_be_steered(gateway):
    gateway.ingest(events_in(stuck("old").loop(10).bytes()))
    gateway.ingest(events_in(stuck("live", live=True).bytes(), now=gateway.now + timedelta(seconds=60)))
    assert (gateway.trail("old"), gateway.trail("live")) == ([], [("nudge", "unsupported")])
    refusals = [gateway.control("stop", session=session) for session in ("old", "live", "unknown")]
    assert [refusal.status_code for refusal in refusals] == [409, 409, 404]
    assert "no hooks" in refusals[1].json()["detail"]


@pytest.mark.parametrize(("headless", "status"), [(True, 200), (False, 409)])
def test_a_stop_between_two_runs_of_a_script_holds_for_the_next(gateway, headless, status):
    agent = gateway.agent()
    envelope = {"v": 1, "session": "hooked", "origin": "hook"}
    gateway.http.post("/v1/events", json=envelope | {"id": "facts", "type": "session", "headless": headless})
    agent.send("SessionEnd", reason="other")
    assert gateway.control("stop").status_code == status
    assert gateway.journal.record("hooked").state == "ended"
    assert ("block" in str(agent.send("UserPromptSubmit", prompt="Go on.", source="sdk"))) == headless


def test_a_rule_for_silence_stops_a_command_that_hangs(tmp_path):
    rule = {"name": "hung", "alert": "silent", "ladder": ["notify", "stop"]}
    gateway = Gateway(tmp_path / "journal.db", control="enforce", silence=900, policy={"rules": [rule]})
    agent = gateway.agent(permission_mode="bypassPermissions")
    agent.send("PreToolUse", tool_use_id="t", tool_name="Bash", tool_input={"command": "make", "timeout": 3_600_000})
    for _ in range(2):
        gateway.run_for(500)
    assert gateway.http.post("/v1/stops", json={"sessions": ["hooked"]}, headers=AS_AGENT).json()["stopped"]


def test_run_learns_of_its_own_sessions_alone_and_of_no_text_that_it_may_not_read(gateway):
    own, other = ({"Authorization": f"Bearer {issue(gateway.journal.database, name, ['send'])}"} for name in "ab")
    Hooked(lambda path, json: gateway.http.post(path, json=json, headers=own)).steps(4)
    gateway.control("stop")
    gateway.http.post("/v1/events", json={"v": 1, "id": "last", "session": "hooked", "type": "end"}, headers=own)

    def asked(route, headers):
        return gateway.http.post(f"/v1/{route}", json={"sessions": ["hooked"], "after": "last"}, headers=headers).json()

    assert [asked("stops", token)["stopped"] for token in (own, other)] == [["hooked"], []]
    [seen], [read], none = (asked("summaries", token)["summaries"] for token in (own, {}, other))
    assert (seen["steps"], seen["is_stopped"], seen["alerts"][0]["why"], none) == (4, True, None, [])
    assert read["alerts"][0]["why"]


def test_the_old_log_of_a_hooked_session_issues_nothing(gateway):
    agent = gateway.agent("old")
    gateway.ingest(events_in(stuck("old").loop(10).bytes()))
    assert (gateway.journal.record("old").open_alerts, gateway.trail("old")) == (["stuck"], [])
    agent.before("ls")
    assert (agent.send("PostToolUse", **agent._call, tool_response={"stdout": "app.py"}), gateway.trail("old")) == (
        {},
        [],
    )
    assert agent.step() == "nudge"  # a live step shows that the loop goes on


STOP = {"v": 1, "id": "x", "session": "hooked", "type": "signal", "action": "stop", "expires": "2999-01-01T00:00:00Z"}


def test_no_signal_is_read_from_a_file():
    assert [event for event in events_in(json.dumps(STOP).encode() + b"\n") if event.type == "signal"] == []


def test_an_agent_s_token_cannot_read_label_or_control(gateway):
    agent = gateway.agent()
    for path in ("/v1/sessions/hooked/control", "/v1/control", "/v1/labels"):
        assert gateway.http.post(path, json={"action": "stop"}, headers=AS_AGENT).status_code == 403
    assert gateway.http.get("/v1/sessions/hooked", headers=AS_AGENT).status_code == 403
    forged = [
        STOP,
        STOP | {"type": "label", "target": "stuck", "label": False},
        STOP | {"type": "receipt", "signal": "s", "state": "expired"},
        STOP | {"type": "notice", "name": "usd", "why": "Over."},
        STOP | {"type": "end", "origin": "monitor"},
        STOP | {"type": "wait", "id": "stallwatch:taken"},
    ]
    answer = gateway.http.post("/v1/events", content="\n".join(map(json.dumps, forged)), headers=AS_AGENT).json()
    assert (answer["accepted"], len(answer["rejected"]), agent.before()) == (0, len(forged), {})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"action": "nudge"}, "needs a `text`"),
        ({"action": "nudge", "text": " "}, "needs a `text`"),
        ({"action": "deny"}, "`action` is wrong"),
        ({"action": "nudge", "text": "x" * 2001}, "at most 2000"),
        ({}, "`action` is missing"),
    ],
)
def test_a_bad_command_is_explained(gateway, body, cause):
    gateway.agent()
    response = gateway.http.post("/v1/sessions/hooked/control", json=body)
    assert response.status_code == 400 and cause in response.json()["detail"]


def test_a_command_with_an_id_may_be_sent_again_and_its_secrets_are_replaced(gateway):
    gateway.agent()
    first, second = (gateway.control("nudge", "Use ghp_" + "A1b2C3d4" * 5, id="1", by="ops").json() for _ in range(2))
    assert first == second and (first["state"], first["by"], first["text"][:12]) == ("pending", "ops", "Use [secret:")
    assert gateway.trail() == [("nudge", "pending")]


def test_a_halt_holds_for_sub_agents_and_is_lifted_at_its_own_session(gateway):
    gateway.agent()
    child = gateway.agent(agent_id="a1", agent_type="Explore")
    gateway.control("nudge", "For the parent.")
    assert child.step("ls") is None
    gateway.control("stop")
    assert (child.step("pwd"), gateway.trail()[-1]) == ("stop", ("stop", "delivered"))
    assert "resume hooked" in gateway.control("resume", session="hooked:a1").json()["detail"]
    gateway.control("resume")
    assert child.step("id") is None


def test_a_pause_holds_a_client_that_can_wait_and_denies_one_that_cannot(gateway):
    agent = gateway.agent()
    gateway.control("pause")
    payload = agent.payload("PreToolUse", **agent.call())

    def ask(**headers):
        return gateway.http.post("/v1/hooks/claude-code", json=payload, headers={WAIT: "1"} | headers).json()

    assert (ask(**{HOLD: "can"})["stallwatch"], gateway.trail()) == ("hold", [("pause", "delivered")])
    assert (ask(**{HOLD: "does"})["stallwatch"], gateway.trail()) == ("hold", [("pause", "obeyed")])
    assert list(denial := ask()) == ["hookSpecificOutput"] and "is paused" in str(denial)
    gateway.control("resume", "Go on.")
    assert agent.before() == {
        "hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": "[stallwatch] Go on."}
    }


def test_one_switch_for_a_selection(gateway):
    for name in ("shop-1", "shop-2", "blog"):
        gateway.agent(name, cwd=f"/home/dev/{name}")
    gateway.agent("shop-3", cwd="/home/dev/shop-3").send("SessionEnd")

    def switch(action, **selection):
        results = gateway.http.post("/v1/control", json={"action": action, "select": selection}).json()["results"]
        return [result["session"] for result in results if result["signal"]]

    assert switch("pause", tags={"project": "shop*"}) == switch("resume") == ["shop-1", "shop-2"]
    assert (switch("stop", alert="stuck"), switch("stop", harness="codex")) == ([], [])
    assert gateway.http.post("/v1/control", json={"action": "stop"}).status_code == 400


@pytest.mark.parametrize(
    ("harness", "hook", "action", "reply"),
    [
        ("codex", "PreToolUse", "stop", {"hookSpecificOutput"}),  # `continue` would cancel the denial
        ("codex", "PostToolUse", "stop", set()),
        ("claude-code", "PostToolUseFailure", "stop", set()),
        ("qoder", "PostToolUse", "stop", {"continue", "stopReason"}),
        ("gemini-cli", "BeforeTool", "nudge", set()),
        ("gemini-cli", "AfterTool", "nudge", {"hookSpecificOutput"}),
        ("gemini-cli", "BeforeTool", "stop", {"continue", "stopReason"}),
    ],
)
def test_a_signal_goes_only_to_a_hook_that_obeys_it(gateway, harness, hook, action, reply):
    agent = Hooked(None)
    payload = agent.payload(hook, **agent.call(), error="no", tool_response={"llmContent": "", "stdout": ""})
    gateway.http.post(f"/v1/hooks/{harness}", json=payload).raise_for_status()
    gateway.control(action, "Words.")
    assert set(gateway.http.post(f"/v1/hooks/{harness}", json=payload).json()) == reply
    assert gateway.trail() == [(action, "delivered" if reply else "pending")]


def test_gemini_cli_gets_a_nudge_after_a_failed_tool_within_the_error(gateway):
    agent = Hooked(None)
    payload = agent.payload("AfterTool", **agent.call(), tool_response={"error": {"message": "No such text."}})
    gateway.http.post("/v1/hooks/gemini-cli", json=payload)
    gateway.control("nudge", "Hint.")
    assert (
        gateway.http.post("/v1/hooks/gemini-cli", json=payload).json()["reason"]
        == "No such text.\n\n[stallwatch] Hint."
    )


def test_a_steered_family_does_not_teach_the_forecast(open_gateway):
    gateway = open_gateway(control="nudge")
    for name in ("nudged", "parent", "alone"):
        gateway.agent(name).steps(4 if name == "nudged" else 2)
    gateway.agent("parent", agent_id="a1", agent_type="Explore").steps(4)
    for name in ("nudged", "parent", "alone"):
        gateway.http.post(f"/v1/sessions/{name}/outcome", json={"outcome": "fail"})
    catch_up(gateway.journal)
    assert gateway.journal.calibrations.status().targets[FAILURE].received == 1
