"""`blocked`, `waits` and the end of a long turn, from hooks and logs through the pipeline to a webhook."""

import itertools
import json
from datetime import timedelta

import pytest

from stallwatch.monitor.detectors.blocked import LONGEST_BLOCK
from stallwatch.monitor.sources.hooks import hook_events
from stallwatch.streams.metrics.fleet import FleetCollector
from stallwatch.streams.notify.channels import channel
from stallwatch.streams.notify.notifier import Notifier
from stallwatch.streams.store.census.tallies import DIED_WITHIN
from tests.support.engine import IDLE, INTAKE, events_in, records_of
from tests.support.monitor import Monitor
from tests.support.receiver import Receiver, http
from tests.support.transcript import LONG_AGO, Transcript

PUSH = {"tool_name": "Bash", "tool_input": {"command": "git push"}}
NO_MONEY = {"error": "billing_error", "last_assistant_message": "Credit balance is too low"}
QUESTION = {"questions": [{"question": "Which database?"}]}


class Desk(Monitor):
    """A monitor that notifies a webhook."""

    def __init__(self, location, phone, **settings):
        place = channel(phone.url, 1)
        settings = {"silence": 900, "now": LONG_AGO + timedelta(seconds=10)} | settings
        super().__init__(location, pipeline={"destinations": [place.name]}, **settings)
        self.phone = phone
        self._notifier = Notifier(place, self.journal, self.pipeline, self.metrics, lambda: self.now.timestamp())
        self._ids = itertools.count()

    def post(self, harness, payload):
        self.now += timedelta(seconds=0.01)
        drafts = hook_events(harness, payload, self.now, str(next(self._ids)))
        assert self.ingest([INTAKE.admit(draft, self.now) for draft in drafts]) == []
        return self

    def hook(self, name, harness="claude-code", **fields):
        return self.post(harness, {"session_id": "s", "cwd": "/home/dev/shop", "hook_event_name": name, **fields})

    def emit(self, type, **fields):
        draft = {"v": 1, "id": str(next(self._ids)), "session": "s", "time": self.now.isoformat(), "type": type}
        assert self.ingest([INTAKE.admit(draft | fields, self.now)]) == []
        return self

    def asks(self, id="a", use=PUSH, **more):
        return self.hook("PreToolUse", tool_use_id=id, **use, **more).hook("PermissionRequest", **use, **more)

    def runs(self, id="a", use=PUSH, **more):
        return self.hook("PostToolUse", tool_use_id=id, tool_response={"stdout": ""}, **use, **more)

    def after(self, *spans):
        for seconds in spans:
            self.pass_time(seconds)
            self._notifier.send_due()
        return self

    def record(self, session="s"):
        return self.journal.record(session)

    def alerts(self, session="s"):
        return [(alert.kind, alert.pattern, alert.resolved_step) for alert in self.record(session).alerts]

    @property
    def heard(self):
        return [text.partition("\n")[0] for text in self.phone.bodies("text")]


@pytest.fixture
def open_desk(tmp_path):
    desks = []

    def open_desk(**settings):
        desks.append(Desk(tmp_path / "journal.db", phone, **settings))
        return desks[-1]

    with Receiver() as phone:
        phone.up()
        yield open_desk
    for desk in desks:
        desk.journal.database.close()


@pytest.fixture
def desk(open_desk):
    return open_desk().hook("UserPromptSubmit", prompt="Ship it.")


def test_a_prompt_that_waits_all_night_notifies_once_and_resolves_when_the_call_has_run(desk):
    desk.asks().after(6).hook("Notification", notification_type="permission_prompt", message="Claude needs you")
    assert desk.after(53).alerts() == []
    assert desk.after(2).heard == ["It waits for permission to run `git push`."]
    assert desk.phone.bodies("link") == ["http://127.0.0.1:7447/sessions/s"]
    desk.pipeline.forget()
    desk.after(900, IDLE, 10 * 3600)
    assert (desk.record().state, desk.record().open_alerts) == ("waiting", ["blocked"])
    assert (desk.runs().after(1).alerts(), len(desk.heard)) == ([("blocked", "permission", 1)], 1)
    [wait] = desk.record().waits
    assert (wait.step, round(wait.seconds / 3600), wait.kind) == (1, 11, "permission")


def test_a_long_command_that_was_allowed_at_once_is_not_blocked_but_can_be_silent(desk):
    desk.asks().after(3).hook("PermissionRequest", **PUSH, stallwatch={"answered": True})
    assert (desk.after(600).alerts(), desk.record().state) == ([], "running")
    assert desk.after(400).runs().alerts() == [("silent", None, 1)]
    assert [wait.kind for wait in desk.record().waits] == ["running"]


def test_another_call_of_the_batch_does_not_end_the_wait(desk):
    look = {"tool_name": "Grep", "tool_input": {"pattern": "x"}}
    desk.hook("PreToolUse", tool_use_id="a", **PUSH).hook("PreToolUse", tool_use_id="b", **look)
    desk.hook("PermissionRequest", **PUSH).after(5).runs("b", look).after(60, 900)
    assert (desk.heard, desk.record().state) == (["It waits for permission to run `git push`."], "waiting")


def test_of_two_prompts_the_second_counts_from_the_answer_to_the_first(desk):
    tag = {"tool_name": "Bash", "tool_input": {"command": "git tag v1"}}
    desk.asks().asks("b", tag).after(61).runs().after(50)
    assert desk.alerts() == [("blocked", "permission", 2)]
    assert desk.after(11).heard[1:] == ["It waits for permission to run `git tag v1`."]


def test_a_sub_agent_s_prompt_is_its_own_alert_and_not_its_parent_s(desk):
    desk.hook("PreToolUse", tool_use_id="t", tool_name="Agent", tool_input={"prompt": "Push."})
    desk.asks(agent_id="a1").after(6).hook("Notification", notification_type="permission_prompt").after(60, 900)
    assert (desk.alerts(), desk.alerts("s:a1")) == ([], [("blocked", "permission", None)])
    assert desk.phone.bodies("title") == ["A sub-agent of claude-code in shop is blocked"]


def test_the_general_notice_is_enough_for_hooks_from_before_permission_request(desk):
    desk.hook("PreToolUse", tool_use_id="a", **PUSH).hook("Notification", notification_type="permission_prompt")
    assert desk.after(61).heard == ["It waits for permission to run `git push`."]


def test_a_question_is_quoted_and_is_one_alert_though_it_also_needs_a_permission(desk):
    use = {"tool_name": "AskUserQuestion", "tool_input": QUESTION}
    assert desk.asks(use=use).after(61, 61).heard == ["It asks: Which database?"]
    assert desk.runs(use=use).after(61).alerts() == [("blocked", "question", 1)]


def test_a_turn_that_has_ended_is_not_blocked(desk):
    desk.hook("Stop", last_assistant_message="Shall I commit?").after(60)
    assert desk.hook("Notification", notification_type="idle_prompt").after(61, IDLE).alerts() == []
    assert desk.record().state == "ended"


@pytest.mark.parametrize("harness", ["codex", "qoder"])
def test_other_harnesses_ask_in_the_same_words(open_desk, harness):
    asked = {"tool_name": "Bash", "tool_input": {"command": "git push", "description": "May I?"}}
    desk = open_desk().hook("PreToolUse", harness, tool_use_id="a", **PUSH).hook("PermissionRequest", harness, **asked)
    assert desk.after(61, 900).heard == ["It waits for permission to run `git push`."]
    assert desk.hook("Stop", harness).alerts() == [("blocked", "permission", 1)]


def test_a_request_finds_its_call_though_the_log_has_told_of_that_first_under_another_name(open_desk):
    desk = open_desk().emit("call", origin="log", call_id="a", tool="exec_command", args={"cmd": "git push"})
    desk.asks(harness="codex").after(1000).hook("PermissionRequest", "codex", **PUSH, stallwatch={"answered": True})
    assert desk.alerts() == [("blocked", "permission", 1)]
    assert [wait.kind for wait in desk.emit("result", origin="log", call_id="a", output="").record().waits] == [
        "permission"
    ]


def test_gemini_cli_s_next_prompt_shows_that_the_last_was_answered(open_desk):
    desk = open_desk()
    for command in ("make", "make install"):
        desk.hook("BeforeTool", "gemini-cli", tool_name="run_shell_command", tool_input={"command": command, "a": 1})
        details = {"type": "exec", "command": command}
        desk.hook("Notification", "gemini-cli", notification_type="ToolPermission", details=details)
    assert desk.after(61).heard == ["It waits for permission to run `make install`."]


def test_opencode_tells_of_the_answer_itself(open_desk):
    def event(type, **properties):
        return {"hook": "event", "event": {"type": type, "properties": {"sessionID": "s", **properties}}}

    call = {"input": {"sessionID": "s", "callID": "a", "tool": "bash"}, "output": {"args": {"command": "make"}}}
    desk = open_desk().post("opencode", {"hook": "tool.execute.before", **call})
    desk.post("opencode", event("permission.asked", permission="bash", patterns=["make"], tool={"callID": "a"}))
    assert desk.after(61).heard == ["It waits for permission to run `make`."]
    assert desk.post("opencode", event("permission.replied", callID="a")).alerts() == [("blocked", "permission", 1)]


def test_standard_events_say_it_for_any_agent(open_desk):
    desk = open_desk().emit("wait", blocked_by="question", detail="Red or green?")
    assert desk.after(61).heard == ["It asks: Red or green?"]
    assert desk.emit("answer").alerts() == [("blocked", "question", 0)]


def test_an_api_error_lasts_until_the_next_prompt(desk):
    desk.hook("StopFailure", **NO_MONEY).after(59).hook("Notification", notification_type="idle_prompt")
    assert desk.after(2, IDLE).heard == ["The turn died of an empty balance: Credit balance is too low"]
    assert desk.hook("UserPromptSubmit", prompt="Paid.").alerts() == [("blocked", "api_error", 0)]


@pytest.mark.parametrize(("reason", "notifications"), [("other", 1), ("prompt_input_exit", 0)])
def test_a_run_that_ends_with_its_error_notifies_unless_its_person_ended_it(desk, reason, notifications):
    desk.hook("StopFailure", **NO_MONEY).hook("SessionEnd", reason=reason).after(61, 61)
    assert (len(desk.heard), desk.record().state, desk.journal.unended()) == (notifications, "ended", [])


def test_a_sub_agent_s_api_error_is_its_parent_s_business(desk):
    assert desk.hook("StopFailure", agent_id="a1", **NO_MONEY).after(61).heard == []


def test_sessions_that_die_are_counted_by_cause_for_a_while(open_desk):
    def counts():
        metrics = FleetCollector(desk.journal, {}, lambda: desk.now.timestamp()).collect()
        [died] = [metric for metric in metrics if metric.name == "stallwatch_api_error_sessions"]
        return {sample.labels["cause"]: sample.value for sample in died.samples if sample.value}

    desk = open_desk()
    for number, reason in enumerate(["RateLimitError"] * 3 + ["AuthenticationError", "KeyError"]):
        desk.emit("call", session=f"s{number}", tool="bash").emit("end", session=f"s{number}", reason=reason)
    desk.after(61, 300).emit("message", session="s0", role="user", text="Again.")
    assert counts() == {"rate_limit": 2, "login": 1}
    desk.after(DIED_WITHIN)
    assert counts() == {}


@pytest.mark.parametrize(("replies", "alerts"), [(True, []), (False, [("silent", None, None)])])
def test_a_request_for_a_title_that_telemetry_tells_of_is_not_silent(open_desk, replies, alerts):
    desk = open_desk().emit("message", role="user", text="", origin="otlp-logs")
    if replies:
        desk.emit("usage", input=0, output=0, context=0, origin="otlp-logs")
    assert desk.after(901).alerts() == alerts


def test_new_settings_that_switch_an_alert_off_resolve_it(open_desk):
    open_desk().asks().emit("call", session="hung", tool="bash").after(901)
    desk = open_desk(blocked_after=0, silence=0, now=LONG_AGO + timedelta(seconds=920))
    desk.emit("session").emit("session", session="hung")
    assert (desk.alerts(), desk.alerts("hung")) == ([("blocked", "permission", 1)], [("silent", None, 1)])


def test_it_can_be_switched_off_and_still_gives_no_false_silent(open_desk):
    assert open_desk(blocked_after=0).asks().after(61, 900).alerts() == []


def test_a_session_that_no_one_comes_back_to_ends_after_a_day(desk):
    assert desk.asks().after(61, LONGEST_BLOCK - 100).record().state == "waiting"
    assert (desk.after(IDLE + 100).record().state, len(desk.heard)) == ("ended", 1)


def test_a_notification_is_not_tried_again_once_the_person_has_answered(desk):
    desk.phone.answer = lambda _: http(503)
    desk.asks().after(61).runs().after(10, 10)
    assert (len(desk.heard), [signal.state for signal in desk.record().signals]) == (1, ["expired"])


def died(log):
    text = [{"type": "text", "text": "API Error: 529 Overloaded"}]
    return log.line("assistant", message={"model": "<synthetic>", "content": text}, isApiErrorMessage=True)


LOG_ENDINGS = {
    "question": lambda log: log.call("a", "AskUserQuestion", QUESTION),
    "permission": lambda log: log.call("a", "Edit", {"file_path": "a.py"}),
    "api_error": lambda log: died(log).line("system", subtype="turn_duration"),
}


@pytest.mark.parametrize("pattern", LOG_ENDINGS)
def test_a_live_log_shows_it_and_an_old_one_or_a_scan_raises_nothing(open_desk, pattern):
    live, old = (events_in(LOG_ENDINGS[pattern](Transcript(id).user("Go.")).bytes()) for id in ("s", "old"))
    desk = open_desk()
    desk.ingest(live)
    assert desk.after(61, 900, IDLE).alerts() == [("blocked", pattern, None)]
    desk.ingest(old)
    assert (desk.after(61).alerts("old"), desk.record("old").state, len(desk.heard)) == ([], "ended", 1)
    assert records_of(live, LONG_AGO + timedelta(minutes=5))[0].alerts == []


@pytest.mark.parametrize(
    ("mode", "calls", "heard_after"),
    [
        ("default", [("Bash", {"command": "make"})], [0, 1, 1]),
        ("default", [("Bash", {"command": "make", "timeout": 600_000}), ("Edit", {"file_path": "a"})], [0, 0, 1]),
        ("default", [("Task", {"prompt": "Look."}), ("Read", {"file_path": "a"})], [0, 0, 0]),
        ("bypassPermissions", [("Edit", {"file_path": "a"})], [0, 0, 0]),
    ],
)
def test_a_log_s_call_is_suspected_only_once_it_cannot_be_running(open_desk, mode, calls, heard_after):
    log = Transcript("s").user("Go.", permissionMode=mode)
    for number, (tool, args) in enumerate(calls):
        log.call(str(number), tool, args, reply="one")
    desk = open_desk()
    desk.ingest(events_in(log.bytes()))
    assert [len(desk.after(seconds).heard) for seconds in (160, 30, 500)] == heard_after


def overnight(tool, args):
    log = Transcript("s").user("Go.").call("a", tool, args).result("a", "done")
    log.records[-1]["timestamp"] = (LONG_AGO + timedelta(hours=11, seconds=1)).isoformat()
    return log


@pytest.mark.parametrize(
    ("tool", "kind"),
    [("Bash", "permission"), ("AskUserQuestion", "question"), ("Task", "subagent"), ("mcp__ci__wait", "running")],
)
def test_the_record_lists_a_long_wait_with_its_kind(tool, kind):
    [record] = records_of(events_in(overnight(tool, {"command": "make"} if tool == "Bash" else {}).bytes()))
    assert json.loads(record.model_dump_json())["waits"] == [{"step": 1, "seconds": 39_600, "kind": kind}]


def test_scan_shows_an_overnight_wait_as_that_and_not_as_the_command_s_time_limit(inline, tmp_path):
    overnight("Bash", {"command": "make", "timeout": 300_000}).write(tmp_path / "logs/s.jsonl")
    shown = inline("scan", "logs").stdout
    assert "Step 1 waited 11 hours for a permission." in shown and "5 minutes" not in shown
    for number in range(4):
        Transcript(f"other{number}").user("Go.").work(1).write(tmp_path / f"logs/{number}.jsonl")
    assert "s, step 1, waited 11 hours for a permission." in inline("scan", "logs").stdout


@pytest.mark.parametrize(
    ("settings", "minutes", "heard"),
    [
        ({"finished_after": 600}, 12, ["It worked for 12 minutes. Shipped."]),
        ({"finished_after": 600}, 9, []),
        ({}, 12, []),
    ],
)
def test_the_end_of_a_long_turn_notifies_if_that_is_asked_for(open_desk, settings, minutes, heard):
    desk = open_desk(**settings).hook("UserPromptSubmit", prompt="Ship it.").after(60 * minutes)
    desk.hook("Stop", last_assistant_message="Shipped.").after(20, 40)
    desk.hook("Notification", notification_type="idle_prompt").after(20, IDLE)
    assert (desk.heard, desk.phone.bodies("event"), desk.alerts()) == (heard, ["finished"] * len(heard), [])


def test_a_turn_in_which_the_person_has_just_answered_was_not_unattended(open_desk):
    desk = open_desk(finished_after=600).hook("UserPromptSubmit", prompt="Ship it.").after(700)
    assert desk.asks().after(5).runs().hook("Stop").after(20).heard == []


def test_a_forced_push_that_no_one_asked_for_notifies_under_its_own_name(desk):
    desk.runs(use={"tool_name": "Bash", "tool_input": {"command": "git push -f origin main"}}).after(1)
    assert desk.phone.bodies("event") == ["destructive_act"]
    assert desk.phone.bodies("title") == ["claude-code in shop has destroyed something, unasked"]
