"""Codex's hooks and its log tell of one call in different words. It is one step, and a denial reaches it."""

import pytest

from stallwatch.monitor.operations import interpret
from stallwatch.monitor.session import steps_of
from stallwatch.monitor.text import digest
from tests.monitor.test_codex import NO_MATCH, PATCH, Rollout, command, hook, hooked
from tests.support.engine import records_of
from tests.support.steered import Steered

BLOCKED = "Command blocked by PreToolUse hook: [stallwatch] This call was not run"


def before(id, tool, **args):
    as_logged = {"time": "2026-05-31T23:45:04Z"}
    return hook("PreToolUse", tool_use_id=id, tool_name=tool, tool_input=args, stallwatch=as_logged)


def in_both_orders(log, hooks):
    """The log begins in either, or the hooks' calls would not wait for its results."""
    logged = log.events()
    begun = next(position for position, event in enumerate(logged) if event.type == "call") + 1
    return [logged + hooked(*hooks), logged[:begun] + hooked(*hooks) + logged[begun:]]


@pytest.mark.parametrize(
    ("source", "error", "tool", "args"),
    [
        ('await tools.exec_command({cmd: "make", workdir: "lib"})', BLOCKED, "Bash", {"command": "make"}),
        ('await tools.exec_command({cmd: "ma" + "ke"})', BLOCKED, "Bash", {"command": "make"}),
        ("await tools.exec_command({cmd})", BLOCKED, "Bash", {"command": "make"}),
        (
            "await tools.mcp__ci__status({})",
            "Tool call blocked by PreToolUse hook: No. Tool: mcp__ci__status",
            "mcp__ci__status",
            {},
        ),
        ("await tools.apply_patch(patches[0])", NO_MATCH, "apply_patch", {"command": PATCH}),
        ('await tools.view_image({path: "a.png"})', "unable to locate image at a.png", "view_image", {"path": "a.png"}),
    ],
)
def test_a_call_that_is_refused_in_a_script_is_one_step(source, error, tool, args):
    log = Rollout(history_mode="paginated").turn()
    hooks = []
    for lap in range(3):
        log.script(source, error=error)
        hooks.append(before(f"exec-refused-{lap}", tool, **args))
        log.script('await tools.exec_command({cmd: "make"})', command("make") | {"id": f"exec-ran-{lap}"})
        hooks.append(before(f"exec-ran-{lap}", "Bash", command="make"))
    ran = list(steps_of(log.events()))[1].result.digest
    for events in [log.events(), *in_both_orders(log, hooks)]:
        assert [record.steps for record in records_of(events)] == [6]
        assert [step.result.digest == ran for step in steps_of(events)] == [False, True] * 3


@pytest.mark.parametrize(
    ("namespace", "name", "operation"),
    [("collaboration", "wait_agent", "wait"), ("clock", "sleep", "wait"), ("our_team", "spawn_agent", "spawn")],
)
def test_a_hook_s_tool_is_known_without_its_namespace(namespace, name, operation):
    [call] = [event for event in hooked(before("1", namespace + name)) if event.type == "call"]
    assert (call.tool, interpret(call.tool, call.args).operation) == (name, operation)


@pytest.mark.parametrize("first", [("log",), ("hook",), ("log", "hook")])
@pytest.mark.parametrize(
    ("logged", "by_hook"),
    [
        (("exec_command", {"cmd": "make", "workdir": "/srv/lib"}), ("Bash", {"command": "make"})),
        (("deploy", {"to": "staging"}), ("our_toolsdeploy", {"to": "staging"})),
    ],
)
def test_a_denial_names_the_call_as_its_hook_does_whichever_origin_was_first(first, logged, by_hook):
    agent = Steered(harness="codex")
    told = {"log": logged, "hook": by_hook}
    for lap in range(10):
        for origin in sorted(told, key=lambda origin: origin != first[lap % len(first)]):
            tool, args = told[origin]
            agent.emit("call", origin=origin, call_id=f"call-{lap}", tool=tool, args=args)
        agent.emit("result", origin="log", call_id=f"call-{lap}", output="ImportError: yamlx", exit_code=1)
    [denial] = [event for event in agent.events if event.type == "signal" and event.action == "deny"]
    assert denial.calls == [digest(interpret(*by_hook).identity)]


def test_an_empty_reply_is_a_request():
    log = Rollout().turn().line("token_usage_record", response_id="r1", usage={"input_tokens": 0, "output_tokens": 0})
    assert [(usage.reply, usage.output) for usage in log.events("usage")] == [("r1", 0)]
