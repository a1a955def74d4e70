import pytest

from stallwatch.monitor.session import steps_of
from tests.support.engine import events_in, read, records_of
from tests.support.runs import lines

AGENT = "17aaecf9-6bdf-4e9e-a1bd-1cb41e170c80"
START = ("session.start", {"sessionId": "s", "context": {"cwd": "/srv/shop", "headCommit": "a" * 40}})


def log(*events):
    envelope = {"timestamp": "2026-05-31T23:50:00Z", "parentId": None}
    records = (
        {"type": type, "data": data, "id": f"e{number}", **envelope, "agentId": next(iter(agent), None)}
        for number, (type, data, *agent) in enumerate(events)
    )
    return lines(*records)


def reply(*calls, **more):
    requests = [{"toolCallId": id, "name": tool, "arguments": args} for id, tool, args in calls]
    return "assistant.message", {"model": "gpt-5-mini", "content": "Next.", "toolRequests": requests, **more}


def done(id, text):
    return "tool.execution_complete", {"toolCallId": id, "success": True, "result": {"content": text}}


def failed(id, text, code):
    return "tool.execution_complete", {"toolCallId": id, "success": False, "error": {"message": text, "code": code}}


def sums(input, output, credits=0):
    usage = {"inputTokens": input, "outputTokens": output, "cacheReadTokens": input // 2}
    return {"totalNanoAiu": credits * 10**9, "modelMetrics": {"gpt-5-mini": {"usage": usage}}}


def test_parallel_calls_are_one_batch_whose_results_lose_their_wrappers():
    calls = [(id, "bash", {"command": id}) for id in "abcde"]
    guidance = '\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:\n[stallwatch] Stop that.'
    events = events_in(
        log(
            START,
            reply(
                *calls, ("p", "apply_patch", "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"), messageId="m"
            ),
            done("b", "old\n<exited with exit code 0>"),
            done("a", "no rule\n<shellId: 7 completed with exit code 2>" + guidance),
            failed("c", "Denied by preToolUse hook: no", "denied"),
            failed("d", "The user rejected this tool call.", "rejected"),
            failed("e", '"command": Required', "failure"),
            ("tool.execution_complete", {"toolCallId": "typed", "isUserRequested": True, "success": True}),
        )
    )
    steps = list(steps_of(events))
    assert [step.result.status for step in steps[:5]] == ["error", "ok", "blocked", "declined", "error"]
    assert [step.output for step in steps[:2]] == ["no rule", "old"]
    assert steps[5].action.targets == ("/srv/shop/a.py",)
    assert len({step.exchange.batch for step in steps}) == 1


@pytest.mark.parametrize("second", [sums(3000, 30, 3), sums(2000, 20, 2)], ids=["goes on", "begins anew"])
def test_a_resumed_session_counts_each_token_and_credit_once(second):
    [record] = records_of(
        events_in(
            log(
                START,
                reply(outputTokens=10, apiCallId="x" * 400),
                ("session.usage_checkpoint", {"totalNanoAiu": 10**9}),
                ("session.shutdown", sums(1000, 10, 1)),
                ("session.resume", {}),
                reply(outputTokens=20, apiCallId="y"),
                ("session.shutdown", second),
            )
        )
    )
    assert (record.tokens.input, record.tokens.cache_read, record.tokens.output) == (1500, 1500, 30)
    assert record.cost_usd == pytest.approx(0.03)


def test_a_subagent_is_a_session_with_its_own_steps_and_tokens():
    def record(id, input, **more):
        return "session.usage_record", {"usage": {"apiCallId": id, "inputTokens": input, "outputTokens": 10, **more}}

    ending = sums(3000, 20) | {"agentMetrics": {"main": sums(1000, 10), AGENT: sums(2000, 10)}}
    events = events_in(
        log(
            START,
            record("1", 1000, cacheReadTokens=500),
            reply(("t", "task", {"prompt": "Look."}), apiCallId="1"),
            ("subagent.started", {"toolCallId": "t"}, AGENT),
            (*record("2", 2000, cacheReadTokens=1000), AGENT),
            (*reply(("v", "view", {"path": "a.py"}), apiCallId="2"), AGENT),
            (*done("v", "x"), AGENT),
            ("subagent.completed", {"toolCallId": "t"}, AGENT),
            done("t", "Seen."),
            ("session.shutdown", ending),
        )
    )
    found = [(r.session, r.parent, r.steps, r.state, r.tokens.input) for r in records_of(events)]
    assert found == [("s", None, 1, "ended", 500), (AGENT, "s", 1, "ended", 1000)]
    assert [event.child for event in events if event.type == "result"] == [None, AGENT]


def test_what_happens_between_the_calls():
    events = events_in(
        log(
            START,
            ("system.message", {"role": "system", "content": "You are running in non-interactive mode."}),
            ("user.message", {"content": "Build it."}),
            reply(("a", "bash", {"command": "make"})),
            ("permission.requested", {"requestId": "r", "permissionRequest": {"toolCallId": "a"}}),
            ("permission.completed", {"requestId": "r", "result": {"kind": "approved"}}),
            ("abort", {"reason": "user_initiated"}),
            ("session.compaction_complete", {"success": False}),
            ("session.compaction_complete", {"success": True, "preCompactionTokens": 9000}),
            ("user.message", {"content": "", "isAutopilotContinuation": True, "transformedContent": "Go on."}),
            ("session.error", {"errorType": "rate_limit", "message": "Too many requests"}),
        )
    )
    told = [(e.type, getattr(e, "author", None) or getattr(e, "blocked_by", None)) for e in events[3:]]
    assert told == [
        *[("message", None), ("message", None), ("call", None), ("wait", "permission"), ("answer", None)],
        *[("interruption", None), ("compaction", None), ("message", "machine"), ("message", None)],
        ("wait", "api_error"),
    ]


def test_a_log_without_its_start_is_named_after_its_folder_and_printed_output_is_a_session_of_its_own():
    rest = log(reply(("a", "bash", {"command": "make"})), done("a", "ok"))
    assert {event.session for event in read(rest, source="/h/session-state/s/events.jsonl")[0]} == {"s"}
    printed = rest + lines({"type": "result", "timestamp": "2026-05-31T23:51:00Z", "sessionId": "s"})
    [record] = records_of(events_in(printed))
    assert (record.session[:8], record.steps, record.state) == ("copilot-", 1, "ended")
